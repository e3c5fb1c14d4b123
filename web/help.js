// The overlay that lists the keys.
import {button, el} from './dom.js';

const KEYS = {
  'Everywhere': [
    ['1 … 8', 'Go to a view'], ['/', 'Search'], ['T', 'Light or dark'], ['Tab', 'Next control'], ['?', 'This help'],
  ],
  'Timeline': [
    ['W S', 'Zoom in, out'], ['A D', 'Pan'], ['0', 'The whole recording'], ['F', 'Fit the selection, or the GPU’s work'],
    ['← → ↑ ↓', 'Select a neighbour'], ['G', 'Go from kernel to launch, and back'], ['N', 'Next match; with Shift, previous'],
    ['L', 'Arrows on or off'], ['I', 'Sums of the work in view'], ['C', 'Fold the process'], ['PgUp PgDn', 'Scroll'], ['Esc', 'Select nothing'],
  ],
  'Pointer': [
    ['Wheel', 'Zoom; scroll with Shift or over the labels'], ['Drag', 'Pan; zoom to a period with Shift or on the ruler'],
    ['Click', 'Select; zoom to a finding or what is merged'],
  ],
  'Kernels and flame graph': [['← → ↑ ↓', 'Move'], ['Enter', 'Open the kernel, or zoom to the frame']],
  'Profile': [['← →', 'The kernel before, or after'], ['Esc', 'All kernels']],
};

const keysOf = (keys) => keys.split(' ').map((key) => (key === '…' ? ' to ' : el('kbd', key)));

export const help = el('dialog', {'aria-label': 'Keys', onclick: (event) => event.target === help && help.close()},
  el('', el('header', el('h2', 'Keys'), button('✕', 'Close (Esc)', () => help.close())),
    el('.keys', Object.entries(KEYS).map(([title, rows]) =>
      el('section', el('h4', title), el('dl', rows.map(([keys, action]) => [el('dt', keysOf(keys)), el('dd', action)]))))),
    el('p.note', 'The address keeps the view, its period, search and selection.')));
