// Nodes as load bars, by zone. A zone with many nodes becomes a skyline, so that
// the page has about as many elements at 5,000 nodes as at 50.

import {h} from './dom.js';
import {bar, count, empty, heading, nodeHash, nodeLink, number, percent, pill} from './words.js';

const maxRows = 48;
const maxZones = 24;
// Under a skyline stand this many of the fullest, the emptiest and the closed nodes.
const notable = 2;

const tones = {down: 'bad', cordoned: 'warn', draining: 'warn', booting: 'warn', sick: 'bad', tainted: 'warn', settling: 'busy'};
const byName = new Intl.Collator('en', {numeric: true}).compare;
const isOpen = node => !node.state || node.state === 'settling';
// A tainted node may be a pool of its own, whose load still matters.
const hasLoad = node => isOpen(node) || node.state === 'tainted';
const toneOf = node => isOpen(node) ? (node.load >= 90 ? 'full' : 'open') : 'closed';

// skylines has each drawn zone's nodes, from left to right.
const skylines = new Map();

export const statePills = node => [
  node.state && pill(tones[node.state], node.state),
  node.steered && pill('busy', 'steered', 'Tainted PreferNoSchedule while its pods move, so that they do not come back'),
];

export function nodes({nodes: all = [], timeline = []}, filter) {
  const matching = all.filter(node => !filter || node.name.includes(filter) || node.zone?.toLowerCase().includes(filter) || node.state === filter);
  const shown = matching.length > 0 ? matching : all;
  const zones = new Map();
  for (const node of shown) {
    if (!zones.has(node.zone ?? '')) zones.set(node.zone ?? '', []);
    zones.get(node.zone ?? '').push(node);
  }
  const names = [...zones.keys()].sort((a, b) => (a === '') - (b === '') || byName(a, b));
  const flow = flowOf(timeline), crowded = shown.length > maxRows, zoned = all.some(node => node.zone);
  skylines.clear();
  return [
    heading('nodes-title', 'Nodes', filter ? `${number(matching.length)} of ${number(all.length)} match` : 'the larger of CPU and memory requested'),
    shown.length === 0 && empty('The cluster has no nodes.'),
    names.slice(0, maxZones).map(name => {
      const members = zones.get(name);
      return h('div.zone', {'data-key': name},
        h('h3', h('span', name || (zoned ? 'No zone' : 'All nodes')), h('span.quiet', describe(members))),
        crowded && members.length > 3 * notable ? skyline(name, members, flow) : rows(members.sort((a, b) => byName(a.name, b.name)), flow));
    }),
    names.length > maxZones && empty(`${count(names.length - maxZones, 'more zone')}: search for one by name.`),
  ];
}

function describe(members) {
  const open = members.filter(isOpen), closed = members.length - open.length;
  const mean = open.reduce((sum, node) => sum + node.load, 0) / open.length;
  return [count(members.length, 'node'), closed > 0 && `${number(closed)} closed`, open.length > 1 && `mean ${percent(mean)}`].filter(Boolean).join(' · ');
}

// flowOf counts, by node, the moves in flight that leave it and that are bound for it.
function flowOf(timeline) {
  const leaving = new Map(), arriving = new Map();
  for (const move of timeline.flatMap(trigger => trigger.moves ?? [])) {
    if (move.outcome || move.rehearsed) continue;
    leaving.set(move.from, (leaving.get(move.from) ?? 0) + 1);
    arriving.set(move.predicted, (arriving.get(move.predicted) ?? 0) + 1);
  }
  return {leaving, arriving};
}

function rows(members, {leaving, arriving}) {
  return h('ul', members.map(node => h('li.node', {'data-key': node.name, class: toneOf(node)},
    h('span.label', nodeLink(node.name), statePills(node),
      leaving.has(node.name) && h('span.flow', `${leaving.get(node.name)} leaving`),
      arriving.has(node.name) && h('span.flow', `${arriving.get(node.name)} arriving`)),
    h('span.pods.quiet', count(node.pods, 'pod')), h('b.load', percent(node.load)), bar(node.load))));
}

function skyline(zone, members, flow) {
  const open = members.filter(isOpen).sort((a, b) => b.load - a.load), closed = members.filter(node => !isOpen(node)).sort((a, b) => hasLoad(a) - hasLoad(b));
  const ordered = [...open, ...closed];
  skylines.set(zone, ordered);
  const width = ordered.length > 150 ? 1 : 0.8;
  const paths = {open: '', full: '', closed: ''};
  ordered.forEach((node, x) => {
    const height = hasLoad(node) ? Math.max(1.5, Math.min(100, node.load)) : 100;
    paths[toneOf(node)] += `M${x} 100v-${height}h${width}V100z`;
  });
  return [
    h('svg.skyline', {
      viewBox: `0 0 ${ordered.length} 100`, preserveAspectRatio: 'none', role: 'img', 'data-zone': zone,
      'aria-label': open.length ? `Loads from ${percent(open[0].load)} down to ${percent(open.at(-1).load)}` : 'Every node is closed',
    }, h('title', pointed?.zone === zone && pointed.text), Object.entries(paths).map(([tone, d]) => h('path', {class: tone, d}))),
    h('div.notable', rows([...new Set([...open.slice(0, notable), ...open.slice(-notable), ...closed.slice(0, notable)])], flow)),
  ];
}

let pointed;

// watchSkylines names the node under the pointer, and opens it on a click.
export function watchSkylines(parent) {
  const on = (type, act) => parent.addEventListener(type, event => {
    const svg = event.target.closest('.skyline');
    if (!svg) return;
    const zone = svg.dataset.zone ?? '', members = skylines.get(zone), box = svg.getBoundingClientRect();
    const node = members[Math.floor(members.length * (event.clientX - box.left) / box.width)];
    if (node) act(node, zone, svg);
  });
  on('click', node => { location.hash = nodeHash(node.name); });
  on('pointermove', (node, zone, svg) => {
    pointed = {zone, text: `${node.name}: ${node.state ?? percent(node.load)}`};
    svg.querySelector('title').textContent = pointed.text;
  });
}
