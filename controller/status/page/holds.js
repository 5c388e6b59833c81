// The pods that a strategy would move, by the reason that keeps them.

import {h} from './dom.js';
import {empty, fix, heading, nodeLink, number, pill, podLink, sentence, when} from './words.js';

// With this few holds in all, every reason starts unfolded. So does an only reason.
const few = 6;

export function holds({holds: groups = [], leading}) {
  const total = groups.reduce((sum, group) => sum + group.count, 0);
  return [
    heading('holds-title', 'Holds', 'pods that would move, and what keeps them'),
    total === 0 && empty(leading ? 'No pod is held.' : 'Only the leader knows which pods are held.'),
    groups.map(group => h('details.hold', {'data-key': group.reason, open: total <= few || groups.length === 1},
      h('summary', pill(group.passing ? 'plain' : 'warn', group.reason), h('span.waits', `waiting for ${group.waitsFor}`), h('b', number(group.count))),
      h('ul', group.pods.map(held => row(held, group.passing))),
      group.count > group.pods.length && h('p.rest.quiet', `and ${number(group.count - group.pods.length)} more: `, h('code', 'reseat plan'), ' has the rest'))),
  ];
}

function row(held, passing) {
  return h('li', {'data-key': `${held.namespace}/${held.pod} ${held.strategy}`},
    h('p.line', podLink(held.namespace, held.pod), held.node && h('span.quiet', 'on ', nodeLink(held.node)),
      h('span.end.quiet', held.until ? ['ends ', when(held.until)] : held.since && when(held.since))),
    h('p', sentence(held.detail)),
    h('p.quiet', `${held.strategy}: ${held.why}`),
    !passing && fix(held.fix));
}
