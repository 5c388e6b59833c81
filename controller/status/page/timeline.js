// Each trigger with the moves that it led to, on an axis that starts at the trigger.

import {h} from './dom.js';
import {count, empty, heading, nodeLink, now, number, outcomeOf, phaseOf, pill, podLink, sentence, span, when} from './words.js';

const maxTriggers = 50;
// A trigger shows this many moves, and folds the rest.
const unfolded = 5;

const titles = {
  Started: () => 'reseat started',
  Interval: () => 'The periodic pass',
  PolicyReloaded: () => 'The policy was reloaded',
  Resumed: () => 'reseat was resumed',
  WatchesBack: () => 'The API server came back',
  PinsBack: () => 'Pins began to work',
  Timer: () => 'A wait ended',
  MoveEnded: () => 'A move ended',
  NodeOpened: name => `Node ${name} opened`,
  NodeTainted: name => `Node ${name} was tainted`,
  NodeRelabelled: name => `Node ${name} was relabelled`,
  NodeChanged: name => `Node ${name} changed`,
  PodRestarted: name => `Pod ${name} restarted`,
  PodChanged: name => `Pod ${name} changed`,
  NamespaceChanged: name => `Namespace ${name} changed`,
  UsageSampled: () => 'Usage was measured',
  ObjectChanged: name => `${name} changed`,
};

// triggerWords turns "NodeOpened n2 Ready again" into a title and a detail.
export function triggerWords(text) {
  const [kind, name = '', ...detail] = text.split(' ');
  return Object.hasOwn(titles, kind) ? [titles[kind](name), detail.join(' ')] : [text || 'An earlier trigger', ''];
}

export function timeline({timeline: triggers = [], leading}) {
  const opened = new Set([...document.querySelectorAll('.trigger:has(details[open])')].map(element => element.dataset.key));
  return [
    heading('timeline-title', 'Timeline', 'from each trigger to its moves, newest first'),
    triggers.length === 0 && empty(leading ? 'Nothing has needed to move. When something does, it shows here.' : 'Only the leader knows the moves.'),
    h('ol', triggers.slice(0, maxTriggers).map(trigger => entry(trigger, opened))),
    triggers.length > maxTriggers && empty(`and ${count(triggers.length - maxTriggers, 'earlier trigger')}`),
  ];
}

function entry({text, at, moves = [], held}, opened) {
  const key = `${at} ${text}`, [title, detail] = triggerWords(text), start = Date.parse(at);
  const endOf = move => move.ended ? Date.parse(move.ended) : move.rehearsed ? Date.parse(move.started) : now();
  const length = Math.max(1, ...moves.map(move => endOf(move) - start));
  const share = time => `${Math.min(100, Math.max(0, 100 * (time - start) / length)).toFixed(1)}%`;
  const stretch = move => ({from: share(Date.parse(move.started)), to: share(endOf(move))});
  const list = some => h('ul', some.map(move => row(move, stretch(move), endOf(move))));
  const tones = moves.map(move => outcomeOf(move)[0]);
  const tone = (moves.some(move => move.overdue) ? ['bad', 'warn'] : ['busy', 'bad', 'warn', 'good']).find(candidate => tones.includes(candidate)) ?? (held ? 'warn' : 'plain');
  const failed = tones.filter(each => each === 'bad').length, overdue = moves.filter(move => move.overdue).length;
  const facts = [
    moves.length > 0 && count(moves.length, 'move'),
    moves.length > 0 && `${moves.length > 1 ? 'the first ' : ''}after ${span(Date.parse(moves.at(-1).started) - start)}`,
    failed > 0 && `${number(failed)} failed`,
    overdue > 0 && `${number(overdue)} overdue`,
    held && `${number(held)} held`,
  ];
  return h('li.trigger', {'data-key': key, class: tone},
    h('p.line', h('b', title), h('span.quiet', detail), h('span.end.quiet', when(at))),
    h('p.quiet', facts.filter(Boolean).join(' · ')),
    list(moves.slice(0, unfolded)),
    moves.length > unfolded && h('details',
      h('summary.move', h('span.quiet', count(moves.length - unfolded, 'earlier move')),
        h('span.track', moves.slice(unfolded).map(move => mark(move, stretch(move))))),
      opened.has(key) && list(moves.slice(unfolded))));
}

// route says where a move's pod was, and where its replacement is or is expected.
export function route(move) {
  const to = move.landed ?? (!move.outcome && !move.overdue && move.predicted);
  return h('span.route', move.from && nodeLink(move.from), to && [' → ', nodeLink(to)]);
}

const mark = (move, stretch) => h('span', {'data-key': move.uid, class: outcomeOf(move)[0], vars: stretch});

function row(move, stretch, end) {
  const [tone, label, meaning] = outcomeOf(move), cause = move.cause ?? move.detail;
  return h('li.move', {'data-key': `${move.uid} ${move.started}`},
    podLink(move.namespace, move.pod),
    h('span.track', {title: !move.rehearsed && `took ${span(end - Date.parse(move.started))}`}, mark(move, stretch)),
    pill(tone, label, meaning),
    h('p.line.how', route(move),
      move.overdue && h('span.method', phaseOf(move)[0].toLowerCase()),
      move.phase === 'Probation' && h('span.method', {title: 'If the replacement crashes now, the move has failed'}, 'on probation'),
      move.method !== 'Evict' && h('span.method', move.method.toLowerCase()),
      move.steer && h('span.method', {title: `Tainted for this move: ${move.steer.join(', ')}`}, 'steered'),
      move.pinned && h('span.method', {title: `Nominated to ${move.predicted}${move.reserved ? ', with its room reserved' : ''}`}, 'pinned'),
      h('span.why.quiet', {title: move.why}, `${move.strategy}: ${move.why}`)),
    tone !== 'good' && cause && h('p.detail', {class: tone === 'busy' && 'quiet'}, sentence(cause)));
}
