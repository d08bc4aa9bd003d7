// What a page keeps through a reload, and for the browser's Back button.
import { useState } from "preact/hooks";

/** Names the present entry of the browser's history. */
function visit(): string {
  if (typeof history.state !== "string") history.replaceState(Math.random().toString(36), "");
  return history.state as string;
}

export interface Kept<T> {
  /** What was last kept before the component appeared. */
  before?: T;
  keep: (value: T) => void;
}

export function useKept<T>(name: string): Kept<T> {
  return useState((): Kept<T> => {
    const key = `${visit()} ${name}`;
    try {
      const text = sessionStorage.getItem(key);
      return {
        before: text === null ? undefined : (JSON.parse(text) as T),
        keep: (value) => sessionStorage.setItem(key, JSON.stringify(value)),
      };
    } catch {
      // The browser forbids storage.
      return { keep: () => undefined };
    }
  })[0];
}
