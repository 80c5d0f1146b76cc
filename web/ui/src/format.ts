// Figures, times and JSON as people read them.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export function count(value: number): string {
  return whole.format(value);
}

export function compact(value: number): string {
  return short.format(value);
}

export function counted(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

function scaled(value: number, units: [number, string][]): string {
  const [size, name] = units.findLast(([least]) => value >= least) ?? units[0]!;
  const amount = value / size;
  return `${amount >= 100 ? Math.round(amount) : Number(amount.toPrecision(2))} ${name}`;
}

export function duration(seconds: number): string {
  if (seconds === 0) return "0";
  return scaled(seconds, [
    [1e-6, "µs"],
    [1e-3, "ms"],
    [1, "s"],
    [60, "min"],
    [3600, "h"],
    [86400, "d"],
  ]);
}

export function bytes(size: number): string {
  return scaled(size, [
    [1, "B"],
    [2 ** 10, "KiB"],
    [2 ** 20, "MiB"],
    [2 ** 30, "GiB"],
    [2 ** 40, "TiB"],
  ]);
}

export function secondsBetween(from: string, to?: string): number {
  return ((to ? Date.parse(to) : Date.now()) - Date.parse(from)) / 1000;
}

export function relative(time: string): string {
  const seconds = secondsBetween(time);
  if (Math.abs(seconds) < 1) return "now";
  const length = duration(Math.round(Math.abs(seconds)));
  return seconds > 0 ? `${length} ago` : `in ${length}`;
}

export function firstLine(text: string): string {
  return text.split("\n", 1)[0]!;
}

export function brief(value: unknown): string {
  const text = JSON.stringify(value) ?? "";
  return text === "{}" ? "" : text.slice(0, 200);
}

// Such a character would hide or reorder the text around it.
export function visible(text: string): string {
  return text.replace(
    /(?![\n\t\r\u200d])[\p{Cc}\p{Cf}]/gu,
    (letter) => `\\u{${letter.codePointAt(0)!.toString(16)}}`,
  );
}
