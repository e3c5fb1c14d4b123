// GPU time as a flame graph, with the root at the top.
import {pick, readTheme} from './colors.js';
import {bar, button, el, fill, hideTip, notice, showTip, swatch} from './dom.js';
import {count, counted, duration, share} from './format.js';
import {table} from './table.js';

const ROW_HEIGHT = 24, LEAST_SHARE = 0.002, LISTED = 12;
const TREES = {scopes: 'By scope', origins: 'By origin'};

const isLeaf = ({work}) => work !== undefined;

// Layers are modules whose paths differ only in an index. Merged, they are named with a * for it.
const anyLayer = (name) => name.replace(/\.\d+(?=[. ]|$)/g, '.*');

// Parents come before their children. A node that is merged into another leaves that one in its place.
function grow(list, layersApart) {
  const nodes = [], known = new Map();
  for (const [id, node] of list.entries()) {
    const parent = nodes[node.parent], pattern = isLeaf(node) || layersApart ? node.name : anyLayer(node.name);
    const key = `${parent?.id} ${node.work} ${pattern}`, same = known.get(key);
    if (same) Object.assign(same, {ns: same.ns + node.ns, calls: same.calls + node.calls, name: same.name === node.name ? same.name : pattern});
    nodes.push(same ?? {...node, id, parent: parent?.id, brief: pattern, children: []});
    if (same) continue;
    known.set(key, nodes[id]);
    parent?.children.push(nodes[id]);
  }
  for (const node of known.values()) node.children.sort((a, b) => b.ns - a.ns);
  return nodes;
}

function colorOfNode(theme, node) {
  if (!isLeaf(node)) return pick(theme.scope, node);
  return /^(copy|memset)\b/.test(node.name) ? theme.transfer : node.name.startsWith('nccl') ? theme.communication : pick(theme.work, node);
}

// The work below a frame, wherever it was launched.
function heaviest(root, theme) {
  const sums = new Map();
  for (const pending = [root]; pending.length;) {
    const node = pending.pop(), {ns = 0, calls = 0} = sums.get(node.work) ?? {};
    if (isLeaf(node)) sums.set(node.work, {...node, ns: ns + node.ns, calls: calls + node.calls});
    pending.push(...node.children);
  }
  const missing = root.ns - [...sums.values()].reduce((total, {ns}) => total + ns, 0);
  const rest = missing > 0 ? `, without ${duration(missing)} in frames too small to keep` : '';
  return sums.size > 0 && table([
    {title: [el('b', 'Costliest work'), el('span.note', `${root.id ? `in ${root.name}` : 'overall'}${rest}`)], kind: 'name', cell: (sum) => [swatch(colorOfNode(theme, sum)), sum.name]},
    {title: 'Share', cell: ({ns}) => [share(ns, root.ns), bar(ns / root.ns)]},
    {title: 'Total', cell: ({ns}) => duration(ns)},
    {title: 'Calls', cell: ({calls}) => count(calls)},
  ], [...sums.values()].sort((a, b) => b.ns - a.ns).slice(0, LISTED));
}

export class Flame {
  constructor(app) {
    this.app = app;
    this.search = el('input', {type: 'search', placeholder: 'Search names  /', 'aria-label': 'Search names', spellcheck: 'false',
      oninput: () => this.changed()});
    Object.assign(this, {trees: el('.group'), readout: el('span.readout'), body: el('.sheet.wide')});
    this.layerSwitch = button('Layers apart', 'Show numbered modules one by one', () => ((this.apart = !this.apart), this.zoom(0)));
    this.element = el('.stack',
      el('.toolbar', this.search, this.trees, this.layerSwitch, button('All', 'The whole graph (Esc)', () => this.zoom(0)), this.readout), this.body);
  }

  restore(link) {
    Object.assign(this, {by: link.by, apart: link.layers === 'apart', root: Number(link.node) || 0});
    this.search.value = link.search ?? '';
    this.update();
  }

  save = () => ({by: this.by, layers: this.apart ? 'apart' : undefined, node: this.root || undefined, search: this.search.value});

  changed() {
    this.update();
    this.app.keep();
  }

  zoom(id) {
    this.root = id;
    hideTip();
    this.changed();
    this.focus(this.nodes?.[id]);
  }

  focus(node) {
    this.body.querySelector(`[data-node="${node?.id}"]`)?.focus();
  }

  frame(node, left, width, depth, {theme, text, room}) {
    const figures = `${duration(node.ns)}, ${share(node.ns, this.nodes[0].ns)}, ${counted(node.calls, 'call')}`;
    const color = colorOfNode(theme, node), dim = text && !node.name.toLowerCase().includes(text);
    return el(dim ? 'button.frame.dim' : 'button.frame', {
      'data-node': node.id, 'aria-label': `${node.name}: ${figures}`, tabindex: node.id === this.root ? 0 : -1,
      style: {left: `${100 * left}%`, width: `${100 * width}%`, top: `${depth * ROW_HEIGHT}px`, backgroundColor: color},
      onclick: () => this.zoom(node.id), onpointerleave: hideTip,
      onpointermove: (event) => showTip(event, el('b', node.name), figures),
      onfocus: () => (this.readout.textContent = `${node.name}: ${figures}`),
    }, width * room > 34 && el('span', node.name, width * room > 140 && el('small', duration(node.ns))));
  }

  draw(root) {
    const look = {theme: readTheme(), text: this.search.value.toLowerCase(), room: this.body.clientWidth}, frames = [], above = [];
    for (let node = root; node.id; node = this.nodes[node.parent]) above.unshift(this.nodes[node.parent]);
    above.forEach((node, depth) => frames.push(this.frame(node, 0, 1, depth, look)));
    let deepest = 0;
    for (const pending = [[root, 0, above.length]]; pending.length;) {
      let [node, left, depth] = pending.pop();
      frames.push(this.frame(node, left, node.ns / root.ns, depth, look));
      deepest = Math.max(deepest, depth);
      for (const child of node.children.filter(({ns}) => ns / root.ns >= LEAST_SHARE)) {
        pending.push([child, left, depth + 1]);
        left += child.ns / root.ns;
      }
    }
    return el('.flame', {style: {height: `${(deepest + 1) * ROW_HEIGHT}px`}}, frames);
  }

  update() {
    const {flames} = this.app;
    if (!flames) return fill(this.body, this.app.waiting());
    const names = Object.keys(TREES).filter((name) => flames[name]);
    if (!names.length) return fill(this.body, notice('No GPU work was timed.'));
    if (!names.includes(this.by)) this.by = flames.origins?.length > flames.scopes.length ? 'origins' : names[0];
    const choose = (name) => ((this.by = name), this.zoom(0));
    fill(this.trees, names.map((name) => el('button', {'aria-pressed': name === this.by, onclick: () => choose(name)}, TREES[name])));
    this.nodes = grow(flames[this.by], this.apart);
    this.layerSwitch.hidden = flames[this.by].every((node) => isLeaf(node) || node.name === anyLayer(node.name));
    this.layerSwitch.setAttribute('aria-pressed', this.apart);
    this.readout.textContent = '';
    const root = this.nodes[this.root] ?? this.nodes[0];
    fill(this.body, this.draw(root),
      el('p.note', 'Width is the summed duration of the GPU work that was launched inside, whenever that ran. Click a frame to zoom.'),
      el('section.heaviest', heaviest(root, readTheme())));
  }

  key({key}) {
    const node = this.nodes?.[document.activeElement.dataset.node];
    if (key === '/') this.search.select();
    else if (key === 'Escape') this.zoom(0);
    else if (!key.startsWith('Arrow')) return false;
    else if (!node) this.focus({id: this.root});
    else {
      const parent = this.nodes[node.parent], beside = (step) => parent?.children[parent.children.indexOf(node) + step];
      const down = node.children.find(({id}) => this.body.querySelector(`[data-node="${id}"]`));
      this.focus({ArrowUp: parent, ArrowDown: down, ArrowLeft: beside(-1), ArrowRight: beside(1)}[key]);
    }
    return true;
  }
}
