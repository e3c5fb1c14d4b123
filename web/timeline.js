// A timeline: its view, selection and search, and what the keys do to them.
import {readTheme} from './colors.js';
import {describe} from './details.js';
import {button, clamp, el, fill, hideTip, setText} from './dom.js';
import {duration} from './format.js';
import {searchText} from './link.js';
import {Minimap} from './minimap.js';
import {Painter, RULER} from './paint.js';
import {isTrouble, periodsOf, placedFindings} from './periods.js';
import {Pictures} from './pictures.js';
import {isSeries} from './pieces.js';
import {Pointer} from './pointer.js';
import {arrange, isCoarse} from './rows.js';
import {keyOf, placeOf, source} from './source.js';
import {GUTTER} from './surface.js';
import {Tally} from './tally.js';

const LEAST_SPAN = 40, GLIDE_MS = 130;

export class Timeline {
  // `shows` picks its tracks, and `summed` says whether it opens with the sums of the work in view.
  constructor(app, {shows = () => true, seriesHeight = 34, events = true, summed = true} = {}) {
    Object.assign(this, {app, shows, seriesHeight, events, scroll: 0, arrows: true, rows: [], periods: []});
    Object.assign(this, {tracks: new Map(), folded: new Set(), contentHeight: 0, findings: []});
    this.summedAtFirst = summed && events && 'work_from' in app.state;
    this.canvas = el('canvas', {tabindex: 0, role: 'application', 'aria-label': 'Timeline. Press ? for its keys.'});
    this.painter = new Painter(this.canvas);
    this.pictures = new Pictures(() => this.takePicture(), app.fail);
    this.search = el('input', {type: 'search', placeholder: 'Search names  /', 'aria-label': 'Search names', spellcheck: 'false',
      oninput: () => this.changed(), onkeydown: (event) => event.key === 'Enter' && this.find(event.shiftKey)});
    this.arrowSwitch = button('Arrows', 'Arrows from launch to kernel (L)', () => this.key({key: 'l'}));
    this.tallySwitch = button('Sums', 'Sums of the GPU work in view (I)', () => this.key({key: 'i'}));
    this.tally = new Tally(`GPU work in view${app.state.watched ? ', where traced' : ''}`, (name) => this.searchFor(name), app.fail);
    this.minimap = new Minimap((time) => this.centre(time));
    Object.assign(this, {readout: el('span.readout'), note: el('span.status', {role: 'status'})});
    this.details = el('aside.details', {hidden: '', 'aria-live': 'polite'});
    this.stage = el('.stage', this.canvas);
    this.element = el('.timeline', this.toolbar(), this.minimap.canvas, this.stage, this.details, this.tally.element);
    new Pointer(this).listen();
    new ResizeObserver(() => this.redraw()).observe(this.stage);
  }

  toolbar() {
    const press = (label, title, key) => button(label, title, () => this.key({key}));
    return el('.toolbar',
      this.events && [this.search, el('.group', press('‹', 'Previous match (Shift+N)', 'N'), press('›', 'Next match (N)', 'n'))],
      el('.group', press('−', 'Zoom out (S)', 's'), press('+', 'Zoom in (W)', 'w'), press('All', 'The whole recording (0)', '0')),
      this.events && [this.arrowSwitch, source.live && this.tallySwitch], this.note, this.readout);
  }

  get limits() {
    const {from, to, processes} = this.app.state, shifts = processes.map(({shift}) => shift);
    return {from: from + Math.min(0, ...shifts), to: to + Math.max(0, ...shifts)};
  }

  // The GPU's work after warm-up: a program's start is mostly waiting for its libraries. If it ended badly, the end too.
  get home() {
    const {state, overview} = this.app, {limits} = this, to = state.work_to && isTrouble(overview?.last) ? limits.to : state.work_to;
    const warm = (overview?.report.processes ?? []).map(({warm_up: warmUp}) => (warmUp ? warmUp.start_ns + warmUp.duration_ns : 0));
    const steady = Math.min(...warm), from = steady > state.work_from && steady < to ? steady : state.work_from, room = (to - from) * 0.02;
    const inside = to > limits.from && from < limits.to;
    return this.events && inside && !state.watched ? {from: Math.max(from - room, limits.from), to: Math.min(to + room, limits.to)} : limits;
  }

  // ---- As a page ----

  restore(link) {
    const from = Number(link.from), to = Number(link.to);
    this.view = this.goal = this.bounded(from < to && Number.isFinite(to - from) ? {from, to} : this.home);
    this.search.value = link.search ?? '';
    this.arrows = link.arrows !== 'off';
    this.summed = link.sums ? link.sums === 'on' : this.summedAtFirst;
    this.scroll = Number(link.scroll) || 0;
    this.awaited = link.selected;
    this.select(undefined);
    this.update();
    this.askForPicture();
    if (link.search && link.from === undefined) this.find(false);
  }

  save() {
    const {goal, selected} = this;
    return {from: Math.floor(goal.from), to: Math.ceil(goal.to), scroll: Math.round(this.scroll) || undefined,
            search: this.search.value, arrows: this.arrows ? undefined : 'off',
            sums: this.summed === this.summedAtFirst ? undefined : this.summed ? 'on' : 'off',
            selected: selected ? [keyOf(this.tracks.get(selected.track)), selected.start, selected.end].join('_') : this.awaited};
  }

  update() {
    const {state, overview} = this.app;
    for (const track of state.tracks) this.tracks.set(track.id, track);
    if (overview) this.periods = periodsOf(state, overview.report);
    if (overview && this.events) this.findings = placedFindings(state, overview.report);
    this.theme = readTheme();
    const progress = `${state.indexed} ${state.reported}`;
    if (progress !== this.progress) this.pictures.outdate();
    this.progress = progress;
    this.layOut();
  }

  takePicture() {
    for (const track of this.pictures.current.tracks) this.tracks.set(track.id, track);
    this.layOut();
  }

  layOut() {
    const coarse = this.pictures.current?.sharpness === 'coarse';
    const tracks = [...this.tracks.values()].filter((track) => this.shows(track) && (isSeries(track) || isCoarse(track) === coarse));
    const {rows, height} = arrange(tracks, this.app.state.processes, this);
    Object.assign(this, {rows, contentHeight: height});
    const [key, start, end] = this.awaited?.split('_') ?? [], track = key && tracks.find((other) => keyOf(other) === key);
    if (track && Number.isSafeInteger(Number(start)) && Number.isSafeInteger(Number(end))) {
      this.select({track: track.id, start: Number(start), end: Number(end), brief: '', name: ''});
    }
    this.redraw();
  }

  // ---- Drawing ----

  changed() {
    this.message = undefined;
    this.redraw();
    this.app.keep();
  }

  redraw() {
    this.canvas.dataset.picture = 'pending';
    this.frame ??= requestAnimationFrame((now) => {
      this.frame = undefined;
      if (this.stage.clientWidth > GUTTER && this.view) this.draw(now);
    });
  }

  askForPicture() {
    const {clientWidth: width, clientHeight: height} = this.stage;
    if (width > GUTTER) this.pictures.want(this.goal, this.limits, width - GUTTER, this.processesInView(height));
  }

  draw(now) {
    const {clientWidth: width, clientHeight: height} = this.stage, {pictures, goal, limits} = this;
    if (this.view !== goal) this.glide(now);
    if (this.rows.length) this.scroll = clamp(this.scroll, 0, Math.max(0, this.contentHeight - height + RULER));
    this.askForPicture();
    const scene = {
      ...this.view, width, height, limits, layers: pictures.layers(this.view), whole: pictures.whole, search: this.search.value.toLowerCase(),
      rows: this.rows, scroll: this.scroll, contentHeight: this.contentHeight, theme: this.theme, periods: this.periods,
      selected: this.selected, marquee: this.marquee, arrows: this.arrows,
      endOf: (process) => this.app.state.processes[process]?.end ?? limits.to,
    };
    this.painter.paint(scene);
    this.minimap.paint(scene);
    this.tally.follow(goal, this.theme);
    this.tallySwitch.setAttribute('aria-pressed', this.summed);
    setText(this.readout, `${duration(goal.to - goal.from)} in view`);
    setText(this.note, this.message ?? this.caveat());
    this.arrowSwitch.setAttribute('aria-pressed', this.arrows);
    if (pictures.settled && this.view === goal) this.canvas.dataset.picture = pictures.current.sharpness;
  }

  caveat() {
    const {state} = this.app, picture = this.pictures.current;
    if (!picture) return '';
    if (picture.sharpness === 'coarse') return 'Coarse: drawn from chunk headers while the tape is indexed. Zoom in for detail.';
    if (!source.live && picture.cells) {
      return `This file merges what is shorter than ${duration((picture.to - picture.from) / picture.cells)}. warptape view shows every event.`;
    }
    if (picture.sharpness === 'blurred') return 'Approximate: there is too much here to read at once. Zoom in for detail.';
    if (state.too_many_tracks) return 'Some tracks are left out. Narrow the recording with --rank or --process.';
    return this.rows.length || !state.indexed ? '' : 'The recording has nothing to draw here.';
  }

  processesInView(height) {
    const near = this.rows.filter((row) => row.process !== undefined && row.top + row.height > this.scroll - 100 && row.top < this.scroll + height + 100);
    const last = this.app.state.processes.length - 1;
    // Until the index is whole, a process may have no row yet.
    if (!near.length || !this.app.state.indexed) return [0, Math.max(last, 0)];
    return [near[0].process, near.at(-1).process];
  }

  // ---- Moving ----

  bounded({from, to}) {
    const {limits} = this, whole = limits.to - limits.from;
    // Far from the start, a double has no single nanoseconds left.
    const span = Math.max(Math.min(to - from, whole * 1.02), LEAST_SPAN, limits.to * 2 ** -44);
    const start = clamp((from + to - span) / 2, limits.from - span * 0.01, limits.to - span * 0.99);
    return {from: start, to: start + span};
  }

  move(period, smoothly) {
    this.goal = this.bounded(period);
    this.departure = {view: this.view, at: performance.now()};
    if (!smoothly || matchMedia('(prefers-reduced-motion: reduce)').matches) this.view = this.goal;
    hideTip();
    this.askForPicture();
    this.changed();
  }

  glide(now) {
    const {view, at} = this.departure, part = 1 - (1 - clamp((now - at) / GLIDE_MS, 0, 1)) ** 3;
    const between = (edge) => view[edge] + (this.goal[edge] - view[edge]) * part;
    this.view = part < 1 ? {from: between('from'), to: between('to')} : this.goal;
    if (part < 1) this.redraw();
  }

  zoom(factor, around, smoothly = true) {
    const {from, to} = this.goal, {selected} = this, middle = selected && (selected.start + selected.end) / 2;
    const pivot = around ?? (middle > from && middle < to ? middle : (from + to) / 2);
    if (factor < 1 && to - from <= LEAST_SPAN) return;
    this.move({from: pivot - (pivot - from) * factor, to: pivot + (to - pivot) * factor}, smoothly);
  }

  pan(part, smoothly = true) {
    const {from, to} = this.goal, step = (to - from) * part;
    this.move({from: from + step, to: to + step}, smoothly);
  }

  centre(time) {
    const {from, to} = this.goal;
    this.pan((time - (from + to) / 2) / (to - from), false);
  }

  scrollBy(pixels) {
    this.scroll += pixels;
    this.changed();
  }

  frameOn({start, end}, room) {
    const margin = Math.max((end - start) * room, 20);
    this.move({from: start - margin, to: end + margin}, true);
  }

  // ---- Selecting ----

  async select(place) {
    if (place) this.awaited = undefined;
    this.selected = place;
    this.showSelected();
    if (!place || place.count > 1) return;
    const item = await source.item(place).catch(this.app.fail);
    if (this.selected !== place) return;
    this.selected = item?.track !== undefined ? item : place.name ? place : undefined;
    this.showSelected();
  }

  showSelected() {
    const {selected} = this, actions = {select: (other) => this.reveal(other), close: () => this.select(undefined)};
    this.details.hidden = !selected;
    this.tally.element.hidden = Boolean(selected) || !this.summed || !source.live;
    fill(this.details, selected && describe(selected, this.tracks.get(selected.track), actions));
    this.changed();
  }

  // Selects it, and moves no more than it takes to see it.
  reveal(place, legibly) {
    if (!this.tracks.has(place.track)) return;
    this.select(place);
    const {from, to} = this.goal, span = to - from, length = place.end - place.start;
    if (legibly && length && length < span / 200) this.frameOn(place, 12);
    else if (place.end < from || place.start > to) this.move({from: place.start - span / 2, to: place.start + span / 2}, true);
    if (this.folded.delete(this.tracks.get(place.track).process)) this.layOut();
    const row = this.rows.find(({track}) => track?.id === place.track);
    if (row) this.scroll = clamp(this.scroll, row.top + row.height + RULER + 8 - this.stage.clientHeight, row.top - 32);
  }

  async find(backwards) {
    const text = this.search.value, {goal, selected} = this, far = 2 ** 59;
    if (!text) return this.search.focus();
    const edge = (start) => ({start, track: backwards ? 65535 : -1});
    try {
      let found = await source.match(text, selected ?? edge(Math.round(backwards ? goal.to : goal.from)), backwards);
      if (found.track === undefined) found = await source.match(text, edge(BigInt(backwards ? far : -far).toString()), backwards);
      if (found.track !== undefined && !this.tracks.has(found.track)) await this.app.refresh();
      if (found.track !== undefined) return this.reveal(found, true);
      this.message = 'No name holds this text.';
      this.redraw();
    } catch (error) {
      this.app.fail(error);
    }
  }

  // A second time, it ends the search.
  searchFor(name) {
    const text = searchText(name);
    this.search.value = this.search.value === text ? '' : text;
    this.changed();
  }

  piecesOf(row) {
    return (row?.track && this.pictures.current?.pieces.get(row.track.id)?.all) ?? [];
  }

  // To a neighbour on the same row, or with `vertically` to the nearest on the next row that has any in view.
  step(direction, vertically) {
    const {from, to} = this.goal, {selected} = this, at = selected ? (selected.start + selected.end) / 2 : (from + to) / 2;
    const inView = (row) => this.piecesOf(row).filter((piece) => piece.end >= from && piece.start <= to);
    const rows = this.rows.filter((row) => row.track && !isSeries(row.track) && !isCoarse(row.track));
    const place = rows.findIndex(({track}) => track.id === selected?.track);
    let found;
    if (place >= 0 && !vertically) {
      const pieces = this.piecesOf(rows[place]);
      found = direction > 0 ? pieces.find(({start}) => start > selected.start) : pieces.findLast(({start}) => start < selected.start);
      if (!found) this.pan(direction * 0.5);
    } else {
      const others = place < 0 ? rows : direction > 0 ? rows.slice(place + 1) : rows.slice(0, place).reverse();
      const distance = ({start, end}) => Math.max(start - at, at - end, 0);
      found = others.map(inView).find(({length}) => length)?.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    }
    if (found) this.reveal(placeOf(found));
  }

  fold(group) {
    if (!this.folded.delete(group)) this.folded.add(group);
    this.layOut();
  }

  // Returns whether the key was one of its own.
  key({key}) {
    const page = this.stage.clientHeight * 0.7, {selected} = this;
    const actions = {
      'w + =': () => this.zoom(0.6), 's -': () => this.zoom(1 / 0.6), 'a': () => this.pan(-0.2), 'd': () => this.pan(0.2),
      '0': () => this.move(this.limits, true), 'f': () => (selected ? this.frameOn(selected, 0.3) : this.move(this.home, true)),
      'ArrowLeft': () => this.step(-1), 'ArrowRight': () => this.step(1),
      'ArrowUp': () => this.step(-1, true), 'ArrowDown': () => this.step(1, true),
      'PageUp': () => this.scrollBy(-page), 'PageDown': () => this.scrollBy(page),
      'g': () => selected?.links?.length && this.reveal(selected.links[0]),
      'l': () => ((this.arrows = !this.arrows), this.changed()),
      'i': () => ((this.summed = !this.summed), this.select(undefined)),
      'c': () => this.fold(selected ? this.tracks.get(selected.track).process : this.rows.findLast((row) => row.heading && row.top <= this.scroll)?.group),
      'n': () => this.find(false), 'N': () => this.find(true), '/': () => this.search.select(),
      'Escape': () => this.select(undefined),
    };
    const action = Object.entries(actions).find(([keys]) => keys.split(' ').includes(key))?.[1];
    action?.();
    return Boolean(action);
  }
}
