// Where answers come from: the server, or the file's own elements. Times are nanoseconds since the recording began.

export const FLAVOR = {plain: 0, transfer: 1, wait: 2, failed: 3, unfinished: 4};
const UNNAMED = {brief: '(unnamed)', whole: '(unnamed)', lower: ''};

export const isSeries = (track) => track.unit !== undefined;

// A track's number depends on the order of reading, and this does not.
export const keyOf = (track) =>
  [track.process, track.type, track.thread ?? track.device, track.level].join('.');

function readPieces(track, names) {
  const flat = track.pieces, pieces = [], series = isSeries(track);
  for (let i = 0, start = 0; i < flat.length; i += 6) {
    start += flat[i];
    const end = start + flat[i + 1], count = flat[i + 2];
    pieces.push(series
      ? {start, end, count, low: flat[i + 3], high: flat[i + 4], last: flat[i + 5]}
      : {start, end, count, name: names.get(flat[i + 3]) ?? UNNAMED, flavor: flat[i + 4], track: track.id,
         link: count === 1 ? flat[i + 5] : 0, busy: count === 1 ? end - start : flat[i + 5]});
  }
  return pieces;
}

function readPicture(answer) {
  const names = new Map(answer.names.map(([id, brief, whole = brief]) => [id, {brief, whole, lower: whole.toLowerCase()}]));
  return {
    from: answer.from, to: answer.to, cells: answer.cells, sharpness: answer.sharpness,
    pieces: new Map(answer.tracks.map((track) => [track.id, readPieces(track, names)])),
    tracks: answer.tracks.map(({pieces, ...track}) => track),
  };
}

class Server {
  live = true;

  async ask(question, parameters = {}) {
    let response;
    try {
      response = await fetch(`${question}?${new URLSearchParams(parameters)}`);
    } catch {
      throw new Error('warptape view has stopped. Run it again, and open the new link.');
    }
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }

  picture = async (parameters) => readPicture(await this.ask('picture', parameters));
  item = ({track, start, end}) => this.ask('item', {track, start, end});
  match = (text, {track, start}, backwards) => this.ask('match', {text, track, start, backwards: Number(backwards)});
}

export const placeOf = (piece) => ({...piece, brief: piece.name.brief, name: piece.name.whole});

class File {
  live = false;

  ask = async (question) => JSON.parse(document.getElementById(`answer-${question}`).textContent);
  picture = () => (this.whole ??= this.ask('picture').then(readPicture));

  async item(place) {
    const {pieces, tracks} = await this.picture();
    const piece = pieces.get(place.track)?.find(({start, end}) => start === place.start && end === place.end);
    if (!piece) return {};
    const {process, type} = tracks.find(({id}) => id === place.track);
    const others = tracks.filter((other) => other.process === process && other.type === (type === 'calls' ? 'stream' : 'calls'));
    const links = others.flatMap(({id}) => pieces.get(id).filter(({link}) => link && link === piece.link));
    return {...placeOf(piece), fields: [], links: links.slice(0, 64).map(placeOf)};
  }

  async match(text, after, backwards) {
    const sign = backwards ? -1 : 1, order = (a, b) => sign * (a.start - b.start || a.track - b.track);
    let best;
    for (const pieces of (await this.picture()).pieces.values()) {
      for (const piece of pieces) {
        if (piece.name?.lower.includes(text.toLowerCase()) && order(piece, after) > 0 && (!best || order(piece, best) < 0)) best = piece;
      }
    }
    return best ? placeOf(best) : {};
  }
}

export const source = document.getElementById('answer-state') ? new File() : new Server();
