// Numbers, as people read them.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (value: number): string => Math.round(value).toLocaleString("en");
export const brief = (value: number): string => compact.format(value);
export const share = (value: number): string => `${Math.round(value * 100)}%`;
export const clock = (ms: number): string => new Date(ms).toLocaleTimeString("en-GB");
export const moment = (ms: number): string => new Date(ms).toLocaleString("sv");

export function size(bytes: number): string {
  const units = ["B", "kB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${units[power]}`;
}

export function duration(ms: number): string {
  const units: [string, number][] = [
    ["d", 86_400_000],
    ["h", 3_600_000],
    ["min", 60_000],
    ["s", 1000],
  ];
  const [unit, length] = units.find(([, length]) => Math.abs(ms) >= length) ?? ["ms", 1];
  return `${Number((ms / length).toFixed(Math.abs(ms) < 10 * length ? 1 : 0))} ${unit}`;
}

/** In UTC, which leaves the wall-clock time of a TIMESTAMP column as it is. */
export function watermark(ms: number | null): string {
  if (ms === null) return "";
  const date = new Date(ms);
  return Number.isNaN(date.getTime()) ? "end" : date.toISOString().slice(0, -5).replace("T", " ");
}
