// The colours of what is drawn, for the theme in force.
import {FLAVOR} from './source.js';

// Amber, rose and violet are kept for transfers, waits and communication.
const HUES = [214, 168, 196, 96, 232, 142, 182, 120];

export function readTheme() {
  const style = getComputedStyle(document.documentElement), read = (name) => style.getPropertyValue(`--${name}`).trim();
  const dark = style.colorScheme === 'dark';
  const tone = (hue, saturation, lift = 0) =>
    dark ? `hsl(${hue} ${saturation * 0.62}% ${39 - lift}%)` : `hsl(${hue} ${saturation}% ${71 + lift}%)`;
  const names = ['page', 'panel', 'text', 'muted', 'line', 'grid', 'accent', 'bad', 'warn', 'font'];
  return {
    ...Object.fromEntries(names.map((name) => [name, read(name)])),
    label: dark ? '#f2f5fa' : '#10151f',
    work: HUES.map((hue, i) => tone(hue, hue > 190 ? 78 : 52, i % 2 ? -3 : 0)),
    scope: HUES.map((hue) => tone(hue, hue > 190 ? 48 : 30, dark ? 9 : 13)),
    dense: {work: tone(216, 78, -9), scope: tone(216, 30, 2), call: tone(220, 14, -8)},
    call: tone(220, 16, 3),
    transfer: tone(38, 92, -4),
    wait: tone(350, 55, 11),
    failed: tone(2, 90, -8),
    communication: tone(280, 66, 2),
  };
}

// Names that differ only in numbers look alike, as do a loop's steps.
export function hashOf(text) {
  let hash = 7;
  for (const character of text.replace(/[#\s]\d+$/, '')) hash = (Math.imul(hash, 31) + character.codePointAt(0)) >>> 0;
  return (hash ^ (hash >>> 11)) >>> 0;
}

export const pick = (colors, name) => colors[(name.hash ??= hashOf(name.brief)) % colors.length];

// `family` is work, scope or call. What is too thin to tell apart takes the family's one colour.
export function colorOf(theme, family, piece, thin) {
  if (piece.flavor === FLAVOR.failed || (piece.flavor === FLAVOR.unfinished && family === 'call')) return theme.failed;
  if (piece.flavor === FLAVOR.transfer) return theme.transfer;
  if (piece.flavor === FLAVOR.wait) return theme.wait;
  if (family === 'work' && piece.name.brief.startsWith('nccl')) return theme.communication;
  if (thin) return theme.dense[family];
  return family === 'call' ? theme.call : pick(theme[family], piece.name);
}
