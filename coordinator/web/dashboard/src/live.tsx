// Keeps a page fresh without disturbing its reader, and says so when it cannot.
import { Component, type ComponentChildren, type JSX } from "preact";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";

import { get, Refusal } from "./api";
import { moment, sentence } from "./format";
import { useKept } from "./visit";

export interface Reading<T> {
  data: T;
  /** The coordinator's time when the data came. The browser's clock is never asked. */
  now: number;
  /** The coordinator has given nothing newer, though it was asked. */
  stale: boolean;
}

interface Polled<T> {
  last?: { data: T; now: number };
  error?: string;
}

const pollIntervalMs = 1000;
const patienceMs = 3000;
const silence = "the coordinator does not answer";

function usePolled<T>(load: () => Promise<T>): Polled<T> {
  const [polled, setPolled] = useState<Polled<T>>({});
  useEffect(() => {
    let timer: number | undefined;
    let wanted = true;
    const fail = (error: string): void => setPolled(({ last }) => ({ last, error }));
    const poll = async (): Promise<void> => {
      // The request goes on after the notice, so a slow answer still counts.
      timer = window.setTimeout(() => fail(silence), patienceMs);
      try {
        const data = await load();
        const { now_ms } = await get<{ now_ms: number }>("clock");
        setPolled({ last: { data, now: now_ms } });
      } catch (error) {
        fail(error instanceof Refusal ? error.message : silence);
      }
      clearTimeout(timer);
      if (wanted) timer = window.setTimeout(poll, pollIntervalMs);
    };
    void poll();
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, []);
  return polled;
}

/** The browser would restore the position itself, but tries while the page is still empty. */
function useKeptScroll(filled: boolean): void {
  const { before, keep } = useKept<number>("scroll");
  useEffect(() => {
    if (filled && before !== undefined) scrollTo(0, before);
  }, [filled]);
  useLayoutEffect(() => {
    if (!filled) return undefined;
    const note = (): void => keep(scrollY);
    addEventListener("scroll", note);
    addEventListener("pagehide", note);
    return () => {
      removeEventListener("scroll", note);
      removeEventListener("pagehide", note);
    };
  }, [filled]);
}

/** Calls the first `load` that it is given, again and again. */
export function Live<T>(props: {
  load: () => Promise<T>;
  show: (reading: Reading<T>) => ComponentChildren;
}): JSX.Element {
  const { last, error } = usePolled(props.load);
  useKeptScroll(last !== undefined);
  return (
    <>
      {error && (
        <p class="notice bad alert" role="alert">
          {sentence(error)} {last && `This page is as of ${moment(last.now)}. `}Trying again…
        </p>
      )}
      {last && <div class={error ? "page stale" : "page"}>{props.show({ ...last, stale: error !== undefined })}</div>}
    </>
  );
}

/** Its one element stays as it is while text in it is selected, as new text would end the selection. */
export class Steady extends Component<{ children: JSX.Element }> {
  override shouldComponentUpdate(): boolean {
    const selection = getSelection();
    return !(this.base && selection && !selection.isCollapsed && selection.containsNode(this.base, true));
  }

  override render(): JSX.Element {
    return this.props.children;
  }
}
