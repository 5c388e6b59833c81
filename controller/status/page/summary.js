// The top of the page: the controller's state, its banners and four figures.

import {h} from './dom.js';
import {count, now, number, outcomeOf, pill, when} from './words.js';

const kinds = {
  lost: ['bad', 'No answer from reseat'],
  connecting: ['busy', 'Connecting'],
  watchesBroken: ['bad', 'API server lost'],
  tripped: ['bad', 'Breaker tripped'],
  policyRejected: ['bad', 'Policy rejected'],
  stateUnreadable: ['bad', 'State unreadable'],
  paused: ['warn', 'Paused'],
  pinsFailing: ['warn', 'Not pinning'],
  outOfBalance: ['warn', 'Out of balance'],
  starting: ['busy', 'Starting'],
  standby: ['plain', 'On standby'],
  noNamespace: ['warn', 'No namespace has opted in'],
  dryRun: ['busy', 'Dry run'],
  partDryRun: ['busy', 'Dry run in some namespaces'],
  outsideWindow: ['plain', 'Outside the move window'],
};

export function state(snapshot, notices) {
  const notice = notices.find(({kind}) => kind !== 'partDryRun');
  if (notice) return pill(...kinds[notice.kind]);
  if (snapshot.timeline?.some(trigger => trigger.moves?.some(move => move.overdue))) return pill('warn', 'A move is overdue');
  if (snapshot.throttle.inFlight + snapshot.throttle.queued > 0) return pill('busy', 'Moving pods');
  return pill('good', 'Watching');
}

export function banners(notices) {
  return notices.map(({kind, detail, command, since, until}) =>
    h('div.banner', {'data-key': kind, class: kinds[kind][0]},
      h('b', kinds[kind][1]),
      h('p', detail),
      since && h('span.quiet', when(since)),
      until && h('span.quiet', 'opens ', when(until)),
      command && h('code', command)));
}

// gaps is the load gap over the last minutes, as far as this page has seen it.
const gaps = [];
const gapMemory = 5 * 60000;

export function noteGap(snapshot) {
  if (snapshot.synced) gaps.push({at: now(), gap: snapshot.gap});
  while (gaps.length > 0 && gaps[0].at < now() - gapMemory) gaps.shift();
}

function sparkline() {
  if (gaps.length < 2) return null;
  const top = Math.max(10, ...gaps.map(point => point.gap));
  const length = Math.max(1, gaps.at(-1).at - gaps[0].at);
  const line = gaps.map(({at, gap}) => `${(100 * (at - gaps[0].at) / length).toFixed(1)},${(30 - 28 * gap / top).toFixed(1)}`).join('L');
  return h('svg.spark', {viewBox: '0 0 100 31', preserveAspectRatio: 'none', 'aria-hidden': 'true'},
    h('path.area', {d: `M0,31L${line}V31Z`}), h('path.line', {d: `M${line}`}));
}

// bucket draws one cell a token, or ten cells for a larger burst.
function bucket({tokens, burst}) {
  const cells = Math.min(burst, 10);
  return h('span.bucket', {'aria-hidden': 'true'}, Array.from({length: cells}, (_, i) =>
    h('span', h('span', {vars: {share: `${100 * Math.min(1, Math.max(0, tokens * cells / burst - i))}%`}}))));
}

const tile = (key, title, figure, unit, note, picture) =>
  h('div.tile.card', {'data-key': key}, h('h2', title), h('p.figure', h('b', number(figure)), ' ', unit), picture, h('p.quiet', note));

export function tiles({gap, throttle, timeline = [], holds = [], leading}) {
  const ended = timeline.flatMap(trigger => trigger.moves ?? []).filter(move => move.outcome || move.rehearsed);
  const tally = new Map();
  for (const [, label] of ended.map(outcomeOf)) tally.set(label, (tally.get(label) ?? 0) + 1);
  const outcomes = [...tally].map(([label, n]) => `${number(n)} ${label.toLowerCase()}`).join(', ');
  const sum = groups => groups.reduce((total, group) => total + group.count, 0);
  const held = sum(holds), passing = sum(holds.filter(group => group.passing));
  const waits = [passing > 0 && `${number(passing)} for a moment`, held > passing && `${number(held - passing)} until something changes`]
    .filter(Boolean).join(', ') || 'nothing is waiting';
  const pace = throttle.qps >= 1 ? `${count(throttle.qps, 'eviction')} a second` : `an eviction every ${number(1 / throttle.qps)} s`;
  const load = tile('gap', 'Load gap', Math.round(gap), 'points', 'between nodes that could share pods', sparkline());
  if (!leading) return load;
  return [
    load,
    tile('moves', 'Moves', throttle.inFlight, `in flight, of ${throttle.maxInFlight}`, outcomes ? `recently: ${outcomes}` : 'none has ended yet'),
    tile('held', 'Held', held, held === 1 ? 'pod' : 'pods', waits),
    tile('throttle', 'Throttle', Math.floor(throttle.tokens), `of ${count(throttle.burst, 'token')}`,
      throttle.queued ? `${pace}, ${number(throttle.queued)} in line` : pace, bucket(throttle)),
  ];
}
