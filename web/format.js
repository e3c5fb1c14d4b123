// Figures as text. One that was not measured is undefined, and shows as a dash.

const ABSENT = '–';
const TIME_UNITS = [[1e9, 's'], [1e6, 'ms'], [1e3, 'µs'], [1, 'ns']];

const digits = (value) => value.toFixed(Math.abs(value) >= 99.95 ? 0 : Math.abs(value) >= 9.995 ? 1 : 2);

export const count = (value) => (value === undefined ? ABSENT : value.toLocaleString('en-US'));

export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? '' : noun.endsWith('s') ? 'es' : 's'}`;

export function duration(ns) {
  if (ns === undefined) return ABSENT;
  const size = Math.abs(ns);
  if (size >= 7200e9) return `${digits(ns / 3600e9)} h`;
  if (size >= 600e9) return `${digits(ns / 60e9)} min`;
  const [scale, unit] = TIME_UNITS.find(([least]) => size >= least * 0.9995) ?? TIME_UNITS.at(-1);
  return `${scale === 1 ? Math.round(ns) : digits(ns / scale)} ${unit}`;
}

// A time since the start, with the digits that tell it from one `step` later, in the unit that suits `largest`.
export function moment(ns, step, largest = ns) {
  const [scale, unit] = TIME_UNITS.find(([least]) => Math.max(Math.abs(largest), step) >= least) ?? TIME_UNITS.at(-1);
  const decimals = Math.max(0, Math.ceil(Math.log10(scale / Math.max(step, 1)) - 1e-9));
  const [whole, fraction] = (ns / scale).toFixed(decimals).split('.');
  return `${whole}${fraction ? `.${fraction.replace(/(\d{3})(?=\d)/g, '$1\u2009')}` : ''} ${unit}`;
}

export function bytes(value) {
  if (value === undefined) return ABSENT;
  const power = Math.min(5, Math.floor(Math.log2(Math.max(Math.abs(value), 1)) / 10));
  return power ? `${digits(value / 1024 ** power)} ${'KMGTP'[power - 1]}iB` : `${value} B`;
}

// In powers of a thousand, as "4.8 TB/s".
export function scaled(value, unit) {
  const power = Math.min(6, Math.floor(Math.log10(Math.max(value, 1) * 1.0005) / 3));
  return `${Number((value / 1000 ** power).toPrecision(3))} ${' kMGTPE'[power].trim()}${unit}`.trim();
}

export function share(part, whole) {
  if (part === undefined || !whole) return ABSENT;
  const percent = (100 * part) / whole;
  return percent > 0 && percent < 0.1 ? '<0.1%' : `${percent.toFixed(percent >= 99.95 || !percent ? 0 : 1)}%`;
}

export function measure(value, unit) {
  if (unit === 'bytes') return bytes(value);
  if (unit) return `${Math.round(value)}${unit === '%' ? '' : ' '}${unit}`;
  return Number.isInteger(value) && Math.abs(value) < 1e15 ? count(value) : String(Number(value.toPrecision(5)));
}

export const stakeOf = (finding) =>
  finding.at_stake_ns !== undefined ? duration(finding.at_stake_ns) : finding.bytes !== undefined && bytes(finding.bytes);

export const words = (key) => key.replace(/_(ns|bytes)$/, '').replaceAll('_', ' ');

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const processName = ({rank, pid}) =>
  rank !== undefined ? `Rank ${rank}` : pid !== undefined ? `Process ${pid}` : 'Process';
