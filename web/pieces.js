// The pieces of one track, in the order of their starts. A picture has tens of thousands, so they are kept as columns,
// and become objects only where one is looked at.

export const FLAVOR = {plain: 0, transfer: 1, wait: 2, failed: 3, unfinished: 4};
const UNNAMED = {brief: '(unnamed)', whole: '(unnamed)', lower: ''};
const NUMBERS = 6;

export const isSeries = (track) => track.unit !== undefined;

// The layout is that of put_piece in src/view/picture.c.
function columnsOf(flat) {
  const length = flat.length / NUMBERS;
  const columns = Array.from({length: NUMBERS}, () => new Float64Array(length));
  const [starts, ends, counts, fourth, fifth, sixth] = columns;
  for (let i = 0; i < length; i++) {
    const at = i * NUMBERS;
    starts[i] = flat[at] + (i && starts[i - 1]);
    ends[i] = starts[i] + flat[at + 1];
    counts[i] = flat[at + 2];
    fourth[i] = flat[at + 3];
    fifth[i] = flat[at + 4];
    sixth[i] = flat[at + 5];
  }
  return columns;
}

class Pieces {
  #all;

  constructor(starts, ends, counts) {
    Object.assign(this, {length: starts.length, starts, ends, counts});
  }

  get all() {
    return (this.#all ??= Array.from(this.starts, (_, i) => this.at(i)));
  }
}

class Values extends Pieces {
  constructor([starts, ends, counts, lows, highs, lasts]) {
    super(starts, ends, counts);
    Object.assign(this, {lows, highs, lasts});
  }

  at(i) {
    return {start: this.starts[i], end: this.ends[i], count: this.counts[i], low: this.lows[i], high: this.highs[i], last: this.lasts[i]};
  }
}

class Spans extends Pieces {
  constructor([starts, ends, counts, nameIds, flavors, extras], track, names) {
    super(starts, ends, counts);
    Object.assign(this, {nameIds, flavors, track, names, links: new Float64Array(this.length), busies: extras});
    for (let i = 0; i < this.length; i++) {
      if (counts[i] !== 1) continue;
      this.links[i] = extras[i];
      this.busies[i] = ends[i] - starts[i];
    }
  }

  // The places of the single rows in a period that last `least` or longer.
  singlesIn(from, to, least) {
    const {length, starts, ends, counts} = this, places = [];
    for (let i = 0; i < length; i++) if (counts[i] === 1 && ends[i] - starts[i] >= least && starts[i] <= to && ends[i] >= from) places.push(i);
    return places;
  }

  // How many rows are merged in a period.
  mergedIn(from, to) {
    const {length, starts, ends, counts} = this;
    let rows = 0;
    for (let i = 0; i < length; i++) if (counts[i] > 1 && starts[i] <= to && ends[i] >= from) rows += counts[i];
    return rows;
  }

  linkedIn(from, to) {
    return this.singlesIn(from, to, 0).filter((i) => this.links[i]).map((i) => this.at(i));
  }

  at(i) {
    return {start: this.starts[i], end: this.ends[i], count: this.counts[i], name: this.names.get(this.nameIds[i]) ?? UNNAMED,
            flavor: this.flavors[i], track: this.track, link: this.links[i], busy: this.busies[i]};
  }
}

export function readPieces(track, names) {
  const columns = columnsOf(new Float64Array(track.pieces));
  return isSeries(track) ? new Values(columns) : new Spans(columns, track.id, names);
}
