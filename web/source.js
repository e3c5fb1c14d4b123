// Where answers come from: the server, or the file's own elements. Times are nanoseconds since the recording began.
import {readPieces} from './pieces.js';

// A track's number depends on the order of reading, and this does not.
export const keyOf = (track) =>
  [track.process, track.type, track.thread ?? track.device, track.level].join('.');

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
  kernel = (place) => this.ask('kernel', {place});
  item = ({track, start, end}) => this.ask('item', {track, start, end});
  match = (text, {track, start}, backwards) => this.ask('match', {text, track, start, backwards: Number(backwards)});
}

export const placeOf = (piece) => ({...piece, brief: piece.name.brief, name: piece.name.whole});

class File {
  live = false;

  ask = async (question) => JSON.parse(document.getElementById(`answer-${question}`).textContent);
  picture = () => (this.whole ??= this.ask('picture').then(readPicture));

  kernel = async (place) => (await (this.kernels ??= this.ask('kernels')))[place];

  async item(place) {
    const {pieces, tracks} = await this.picture();
    const piece = pieces.get(place.track)?.all.find(({start, end}) => start === place.start && end === place.end);
    if (!piece) return {};
    const {process, type} = tracks.find(({id}) => id === place.track);
    const others = tracks.filter((other) => other.process === process && other.type === (type === 'calls' ? 'stream' : 'calls'));
    const links = others.flatMap(({id}) => pieces.get(id).all.filter(({link}) => link && link === piece.link));
    return {...placeOf(piece), fields: [], links: links.slice(0, 64).map(placeOf)};
  }

  async match(text, after, backwards) {
    const sign = backwards ? -1 : 1, order = (a, b) => sign * (a.start - b.start || a.track - b.track);
    let best;
    for (const pieces of (await this.picture()).pieces.values()) {
      for (const piece of pieces.all) {
        if (piece.name?.lower.includes(text.toLowerCase()) && order(piece, after) > 0 && (!best || order(piece, best) < 0)) best = piece;
      }
    }
    return best ? placeOf(best) : {};
  }
}

export const source = document.getElementById('answer-state') ? new File() : new Server();
