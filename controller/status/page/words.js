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
// A half goes to the even number, as it does in the messages that reseat writes.
const whole = new Intl.NumberFormat('en', {maximumFractionDigits: 0, roundingMode: 'halfEven'});
export const percent = n => `${whole.format(n)}%`;
export const sentence = text => text.charAt(0).toUpperCase() + text.slice(1);
// complaint makes a sentence of an error from the server.
export const complaint = text => (text.startsWith('reseat') ? text : sentence(text)).trim().replace(/\.?$/, '.');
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
  h('a.pod', {href: podHash(namespace, name), title: `${namespace}/${name}`}, h('span.namespace.quiet', namespace), h('span.name', h('span.quiet', '/'), name));
export const nodeLink = name => h('a.node-name', {href: nodeHash(name), title: name}, name);

// A tone is good, busy, warn, bad or plain.
export const pill = (tone, text, title) => h('span.pill', {class: tone, title}, text);
export const bar = share => h('span.bar', {'aria-hidden': 'true'}, h('span', {vars: {share: `${Math.min(100, share)}%`}}));
export const heading = (id, title, note) => h('header', h('h2', {id}, title), h('span.quiet', note));
export const empty = text => h('p.empty', text);
export const fix = text => text && h('p.fix', h('b', 'To change this: '), text);

const outcomes = {
  Helped: ['good', 'Helped', 'The replacement is available, on a node where the move helps'],
  DidNotHelp: ['warn', 'Did not help', 'The replacement landed on a node that is no better'],
  Pending: ['bad', 'Pending', 'The scheduler found no node for the replacement in time'],
  NeverCreated: ['bad', 'Never created', 'The pod’s owner made no replacement in time'],
  NeverReady: ['bad', 'Never Ready', 'The replacement did not turn Ready in time'],
  Crashed: ['bad', 'Crashed', 'The replacement was Ready, and then failed'],
  Cancelled: ['plain', 'Cancelled', 'The move was no longer wanted'],
};

const phases = {
  Preparing: ['Preparing', 'reseat is setting the taint or reserving the room that the move needs'],
  Surging: ['Surging', 'The pod serves until its replacement is Ready'],
  Evicting: ['Evicting', 'reseat has asked for the eviction'],
  Leaving: ['Leaving', 'The pod has been evicted, and has yet to stop'],
  AwaitingReplacement: ['Scheduling', 'The replacement has yet to be created, or to get a node'],
  Starting: ['Starting', 'The replacement has a node, and is not available yet'],
};

// phaseOf returns the label and the meaning of the phase of a move in flight.
export const phaseOf = move => phases[move.phase] ?? ['Moving'];

// outcomeOf returns a move's tone, its label and what that means.
export function outcomeOf(move) {
  if (move.rehearsed) return ['plain', 'Would move', 'A dry run does not make the move'];
  if (move.overdue) return ['warn', 'Overdue', phaseOf(move)[1]];
  if (!move.outcome) return ['busy', ...phaseOf(move)];
  return outcomes[move.outcome] ?? ['plain', move.outcome];
}
