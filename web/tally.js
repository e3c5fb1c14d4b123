// The panel that sums the GPU work in a timeline's view.
import {colorOf} from './colors.js';
import {bar, el, fill, swatch} from './dom.js';
import {count, counted, duration, share} from './format.js';
import {source} from './source.js';
import {table} from './table.js';

const REST_MS = 150;

export class Tally {
  element = el('aside.details.tally', {hidden: ''});

  // `choose` is called with a name that was clicked.
  constructor(title, choose, failed) {
    Object.assign(this, {title, choose, failed});
  }

  // Asks once the view has come to rest. Until the answer is there, the old one is dimmed.
  follow(view, theme) {
    const period = {from: Math.floor(view.from), to: Math.ceil(view.to)}, key = `${period.from} ${period.to} ${theme.panel}`;
    if (this.element.hidden || key === this.key) return;
    this.key = key;
    this.element.ariaBusy = 'true';
    clearTimeout(this.timer);
    const show = (answer) => key === this.key && this.show(answer, theme);
    this.timer = setTimeout(() => source.ask('tally', period).then(show, this.failed), this.element.firstChild ? REST_MS : 0);
  }

  show({work, calls, ns, names}, theme) {
    const name = (sum) => [swatch(colorOf(theme, 'work', {flavor: sum.flavor, name: sum})),
      el('button.link.quiet', {title: sum.name, onclick: () => this.choose(sum.name)}, sum.brief)];
    const note = !work ? 'too much to sum at once: zoom in, or see Kernels for the whole recording'
      : calls ? `${duration(ns)} in ${counted(calls, 'call')}${names > work.length ? `; the costliest of ${count(names)} names` : ''}` : 'none was timed';
    this.element.ariaBusy = 'false';
    fill(this.element, work?.length ? table([
      {title: [el('b', this.title), el('span.note', note)], kind: 'name', cell: name},
      {title: 'Share', cell: (sum) => [share(sum.ns, ns), bar(sum.ns / ns)]},
      {title: 'Time in view', cell: (sum) => duration(sum.ns)},
      {title: 'Calls', cell: (sum) => count(sum.calls)},
    ], work) : el('h4', el('b', this.title), el('span.note', note)));
  }
}
