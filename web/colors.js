// The colours of what is drawn, for the theme in force.
import {FLAVOR} from './pieces.js';

// Amber, rose and violet are kept for transfers, waits and communication.
const HUES = [255, 170, 222, 138, 268, 196, 240, 155], SCOPE_HUES = [258, 200, 288, 228, 176];

export function readTheme() {
  const style = getComputedStyle(document.documentElement), read = (name) => style.getPropertyValue(`--${name}`).trim();
  const dark = style.colorScheme === 'dark';
  // `depth` sets it off from the panel.
  const tone = (hue, chroma, depth = 0) => `oklch(${dark ? 52 + depth : 79 - depth}% ${chroma} ${hue})`;
  const names = ['page', 'panel', 'text', 'muted', 'line', 'grid', 'accent', 'bad', 'warn', 'font'];
  return {
    ...Object.fromEntries(names.map((name) => [name, read(name)])),
    label: dark ? '#f2f5fa' : '#10151f',
    work: HUES.map((hue, i) => tone(hue, 0.105, i % 2 ? 0 : 3)),
    scope: SCOPE_HUES.map((hue) => tone(hue, 0.045, -11)),
    dense: {work: tone(258, 0.14, 13), scope: tone(258, 0.05), call: tone(258, 0.025, 8)},
    call: tone(258, 0.02, -5),
    transfer: tone(72, 0.13, dark ? 8 : -2),
    wait: tone(8, 0.06, -8),
    failed: tone(25, 0.18, 9),
    communication: tone(318, 0.13, 2),
    series: {'bytes': tone(292, 0.13, 19), '%': tone(258, 0.14, 19), 'W': tone(62, 0.13, 15), '°C': tone(22, 0.12, 15), 'MHz': tone(180, 0.1, 17)},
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
