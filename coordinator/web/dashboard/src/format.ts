// Numbers and times, as people read them. All times are in UTC, as in the daemons' logs.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (value: number): string => Math.round(value).toLocaleString("en");
export const brief = (value: number): string => compact.format(value);
export const share = (value: number): string => `${Math.round(value * 100)}%`;
export const inWords = (constant: string): string => constant.toLowerCase().replaceAll("_", " ");

export function sentence(text: string): string {
  const trimmed = text.trim();
  return trimmed.charAt(0).toUpperCase() + trimmed.slice(1) + (/[.?]$/.test(trimmed) ? "" : ".");
}

const dateAndTime = (ms: number): string => new Date(ms).toISOString().slice(0, -5).replace("T", " ");

/** For an axis, whose chart names the zone. */
export const tick = (ms: number): string => dateAndTime(ms).slice(-8);
export const clock = (ms: number): string => `${tick(ms)} UTC`;
export const moment = (ms: number): string => `${dateAndTime(ms)} UTC`;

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

export function watermark(ms: number | null): string {
  if (ms === null) return "";
  return Number.isNaN(new Date(ms).getTime()) ? "end" : moment(ms);
}
