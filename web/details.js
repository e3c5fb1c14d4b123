// What the timeline says of the piece that is selected or under the pointer.
import {button, el, facts} from './dom.js';
import {bytes, count, counted, duration, measure, moment, sentence, words} from './format.js';
import {isCoarse, labelOf} from './rows.js';
import {FLAVOR, isSeries} from './pieces.js';

const CHAINS = new Set(['scope', 'origin', 'stack']);
const LISTED_LINKS = 6;

const lengthOf = (piece) =>
  piece.flavor === FLAVOR.unfinished ? `at least ${duration(piece.end - piece.start)}; it never ended` : duration(piece.end - piece.start);

export function tipLines(row, piece) {
  const {track} = row;
  if (isSeries(track)) {
    const range = piece.low !== piece.high && `${measure(piece.low, track.unit)} to ${measure(piece.high, track.unit)} in ${counted(piece.count, 'value')}`;
    return [el('b', measure(piece.last, track.unit)), row.label, range];
  }
  if (piece.count === 1) return [el('b', piece.name.brief), !row.instants && lengthOf(piece)];
  const figures = `${count(piece.count)} in ${duration(piece.end - piece.start)}, taking ${duration(piece.busy)}`;
  if (isCoarse(track)) return [el('b', row.label), figures];
  return [el('b', figures), `${track.type === 'summaries' ? 'Most often' : 'The longest'}: ${piece.name.brief}`];
}

function linksOf(item, track, select) {
  const links = item.links ?? [];
  if (!links.length) return null;
  const onHost = track.type === 'calls';
  const lag = (other) => duration(Math.abs(other.start - item.start));
  return el('.chain', el('h4', onHost ? 'Launched' : 'Launched by'),
    links.slice(0, LISTED_LINKS).map((other) => el('', el('button.link', {onclick: () => select(other)}, other.brief),
      el('span.note', `${lag(other)} ${other.start < item.start ? 'earlier' : 'later'}`))),
    links.length > LISTED_LINKS && el('.note', 'and more'));
}

export function describe(item, track, {select, close}) {
  const fields = item.fields ?? [];
  const plain = fields.filter(([name]) => !CHAINS.has(name)).map(([name, value]) =>
    [sentence(words(name)), name.endsWith('bytes') ? bytes(Number(value)) : name.endsWith('_ns') ? duration(Number(value)) : value]);
  const many = item.count > 1;
  const pairs = [['Start', moment(item.start, 1)], ['Duration', item.end > item.start ? lengthOf(item) : undefined],
    ['Merged', many ? `${count(item.count)}, taking ${duration(item.busy)}` : undefined], ...plain];
  const columns = Array.from({length: Math.ceil(pairs.length / 7)}, (_, i) => facts(pairs.slice(i * 7, i * 7 + 7)));
  return [
    el('header', el('h3', item.brief), el('span.note', labelOf(track)), button('✕', 'Close (Esc)', close)),
    item.name !== item.brief && el('p.whole', {title: item.name}, item.name),
    el('.columns', columns, linksOf(item, track, select),
      fields.filter(([name]) => CHAINS.has(name)).map(([name, ...links]) =>
        el('.chain', el('h4', sentence(name), links.length > 1 && el('span.note', 'innermost first')), links.map((link) => el('', link))))),
  ];
}
