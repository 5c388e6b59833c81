// The small pieces that every part of the page shares: numbers, times, links and pills.

import {h} from './dom.js';

let skew = 0;

// setClock follows the controller's clock if the browser's is far from it.
export function setClock(date) {
  const ahead = Date.parse(date) - Date.now();
  skew = Math.abs(ahead) > 3000 ? ahead : 0;
}

export const now = () => Date.now() + skew;

const digits = new Intl.NumberFormat('en', {maximumFractionDigits: 1});
export const number = n => digits.format(n);
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;
export const percent = n => `${Math.round(n)}%`;
export const sentence = text => text.charAt(0).toUpperCase() + text.slice(1);
export const cpu = milli => milli < 1000 ? `${milli}m` : number(milli / 1000);
export const memory = bytes => bytes < 2 ** 30 ? `${Math.round(bytes / 2 ** 20)}Mi` : `${number(bytes / 2 ** 30)}Gi`;

export function span(ms) {
  const s = Math.max(0, ms) / 1000;
  if (s < 10) return `${s.toFixed(1)} s`;
  if (s < 120) return `${Math.round(s)} s`;
  if (s < 7200) return `${Math.round(s / 60)} min`;
  return s < 172800 ? `${Math.round(s / 3600)} h` : `${Math.round(s / 86400)} days`;
}

// when says how long ago a time was, or how far off it is.
export function when(time) {
  const ms = now() - Date.parse(time);
  const text = Math.abs(ms) < 10000 ? `${Math.round(Math.abs(ms) / 1000)} s` : span(Math.abs(ms));
  const words = Math.abs(ms) < 1000 ? 'now' : ms > 0 ? `${text} ago` : `in ${text}`;
  return h('time', {datetime: time, title: new Date(time).toLocaleString()}, words);
}

export const podHash = (namespace, name) => `#pod/${encodeURIComponent(namespace)}/${encodeURIComponent(name)}`;
export const nodeHash = name => `#node/${encodeURIComponent(name)}`;

export const podLink = (namespace, name) =>
  h('a.pod', {href: podHash(namespace, name), title: `${namespace}/${name}`}, h('span.quiet', `${namespace}/`), name);
export const nodeLink = name => h('a.node-name', {href: nodeHash(name), title: name}, name);

// A tone is good, busy, warn, bad or plain.
export const pill = (tone, text, title) => h('span.pill', {class: tone, title}, text);
export const bar = share => h('span.bar', {'aria-hidden': 'true'}, h('span', {vars: {share: `${Math.min(100, share)}%`}}));
export const heading = (id, title, note) => h('header', h('h2', {id}, title), h('span.quiet', note));
export const empty = text => h('p.empty', text);
export const fix = text => text && h('p.fix', h('b', 'To change this: '), text);

const outcomes = {
  Helped: ['good', 'Helped'],
  DidNotHelp: ['warn', 'Did not help'],
  Pending: ['bad', 'Pending'],
  NeverCreated: ['bad', 'Never created'],
  NeverReady: ['bad', 'Never Ready'],
  Crashed: ['bad', 'Crashed'],
  Cancelled: ['plain', 'Cancelled'],
};

// outcomeOf returns a move's tone and label.
export function outcomeOf(move) {
  if (move.rehearsed) return ['plain', 'Would move'];
  if (!move.outcome) return ['busy', move.method === 'Surge' ? 'Surging' : 'Moving'];
  return outcomes[move.outcome] ?? ['plain', move.outcome];
}
