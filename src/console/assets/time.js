// Formats times and durations, using the browser's time zone and clock.

import { h } from "./dom.js";

const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
/** @type {Record<string, number>} */
const UNIT_MS = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };

/** @param {string} span A duration in the API's format, such as `48h`. */
export function parseSpan(span) {
  const parts = [...span.matchAll(/(\d+)\s*(ms|[dhms])/g)];
  return parts.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (UNIT_MS[unit] ?? 0), 0);
}

/** @param {number} ms @param {number} units How many units to give, from the largest. */
export function formatSpan(ms, units = 2) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const counts = [seconds / 86_400, (seconds / 3600) % 24, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const first = counts.findIndex(Boolean);
  const parts = counts.map((count, index) => `${count}${"dhms"[index]}`);
  return first < 0 ? "0s" : parts.slice(first, first + units).join(" ");
}

/** @type {Record<string, (sinceMs: number) => string>} */
const CLOCKS = {
  ago: (since) => (since < 60_000 ? "just now" : `${formatSpan(since, 1)} ago`),
  elapsed: (since) => formatSpan(since),
  countdown: (since) => formatSpan(-since, 4),
};

/** A time that `tickClocks` keeps updating. @param {"ago" | "elapsed" | "countdown"} kind @param {string} at */
export function clock(kind, at) {
  const props = { datetime: at, title: MOMENT.format(new Date(at)), "data-clock": kind };
  return tick(h("time", { ...props, role: kind === "countdown" && "timer" }));
}

/** @param {string} at */
export const moment = (at) => h("time", { datetime: at }, MOMENT.format(new Date(at)));

export function tickClocks() {
  for (const element of document.querySelectorAll("time")) tick(element);
}

/** @param {HTMLTimeElement} element */
function tick(element) {
  const text = CLOCKS[element.dataset.clock ?? ""]?.(Date.now() - Date.parse(element.dateTime));
  if (text && text !== element.textContent) element.textContent = text;
  return element;
}

/** The UTC date `days` from now, as YYYY-MM-DD. @param {number} days */
export const dateInDays = (days) => new Date(Date.now() + days * 86_400_000).toISOString().slice(0, 10);
