// What the drawer says of a pod, and of a node.

import {h} from './dom.js';
import {statePills} from './nodes.js';
import {route, triggerWords} from './timeline.js';
import {bar, count, cpu, empty, fix, memory, nodeLink, number, outcomeOf, percent, pill, podLink, sentence, span, when} from './words.js';

const verdicts = {Stays: 'good', Held: 'warn', Movable: 'busy', Moving: 'busy', Unscheduled: 'warn'};

const section = (title, ...content) => h('section', {'data-key': title}, h('h3', title), content);
const facts = pairs => h('dl', pairs.filter(([, value]) => value).map(([name, value]) => [h('dt', name), h('dd', value)]));
const check = (tone, sign, meaning, ...content) =>
  h('li.check', h('span.sign', {class: tone, role: 'img', 'aria-label': meaning}, sign), h('div', content));

export function explainPod({verdict, summary, node, to, workload, method, obstacle, strategies, rules, placement, history}) {
  return [
    h('div.verdict', {class: verdicts[verdict] ?? 'plain'}, pill(verdicts[verdict] ?? 'plain', verdict), h('p', summary),
      obstacle?.waitsFor && h('p', h('b', 'Waiting for '), obstacle.waitsFor, obstacle.until && [', which is due ', when(obstacle.until)]),
      fix(obstacle?.fix)),
    facts([
      ['Workload', workload?.name && `${workload.kind} ${workload.name}`],
      ['Node', node && nodeLink(node)],
      [verdict === 'Gone' ? 'Replaced on' : 'Likely landing', to && nodeLink(to)],
      ['Method', method],
    ]),
    history && section('Moves', history.map(record)),
    strategies && section('Strategies', opinions(strategies)),
    rules && section('Rules', h('ul', rules.map(rule))),
    placement && section('Where the scheduler would put it',
      h('p.quiet', `It fits on ${number(placement.fitting)} of ${count(placement.nodeCount, 'node')}. `, sentence(placement.problem ?? '')),
      h('ul', (placement.nodes ?? []).map(candidate))),
  ];
}

// opinions gives a line to each strategy that has something to say, and one to all the rest.
function opinions(strategies) {
  const speaks = ({wants, why, obstacle}) => wants || why || obstacle;
  const stays = ['plain', '–', 'leaves it'], silent = strategies.filter(each => !speaks(each)).map(each => each.strategy);
  return h('ul',
    strategies.filter(speaks).map(({strategy, wants, why, obstacle}) => check(...(wants ? ['busy', '→', 'would move it'] : stays),
      h('p', strategy), why && h('p.quiet', sentence(why)), obstacle && h('p.quiet', obstacle.reason && `${obstacle.reason}: `, obstacle.detail))),
    silent.length > 0 && check(...stays, h('p.quiet', `No fault found by ${silent.join(', ')}`)));
}

function rule({question, obstacle, skipped}) {
  if (skipped) return check('plain', '–', 'nothing to judge', h('p.quiet', question));
  if (!obstacle) return check('good', '✓', 'passes', h('p', question));
  return check('warn', '✕', 'fails', h('p.line', h('b', question), obstacle.reason && pill('warn', obstacle.reason)),
    h('p', sentence(obstacle.detail)), fix(obstacle.fix));
}

function candidate({node, current, couldWin, filter, refusal, total, scores = [], drawback}) {
  return h('li.candidate', {'data-key': node},
    h('p.line', nodeLink(node), current && pill('plain', 'its node'), couldWin && pill('good', 'could win'),
      h('span.end', filter ? pill('bad', filter) : h('b', {title: 'The sum of each score times its weight'}, number(total)))),
    h('p.quiet', refusal ?? scores.map(({plugin, score, weight}) => `${plugin}\u00a0${score}×${weight}`).join(' · ')),
    drawback && h('p', sentence(drawback)));
}

function record(move) {
  const took = move.ended && `, and took ${span(Date.parse(move.ended) - Date.parse(move.started))}`;
  return h('div.record', {'data-key': `${move.uid} ${move.started}`},
    h('p.line', route(move), h('span.end', pill(...outcomeOf(move)))),
    facts([
      ['Trigger', move.trigger && triggerWords(move.trigger).filter(Boolean).join(': ')],
      ['Why', `${move.strategy}: ${move.why}`],
      ['Started', [when(move.started), took]],
      ['Pod', podLink(move.namespace, move.pod)],
      ['Replacement', move.replacement && podLink(move.namespace, move.replacement)],
      ['Predicted', move.landed && move.landed !== move.predicted && move.predicted],
      ['Steered off', move.steer?.join(', ')],
      ['Outcome', move.outcome && (move.detail ?? outcomeOf(move)[2])],
      ['Trace', move.traceID && h('code', move.traceID)],
    ]));
}

export function explainNode({node, awaits, taints, problems, milliCPU, memory: bytes, pods = []}) {
  const resource = (name, {requested, allocatable}, format) => {
    const share = 100 * requested / Math.max(1, allocatable);
    return h('li.node.open', h('span.label', name), h('span.quiet', `${format(requested)} of ${format(allocatable)}`), h('b.load', percent(share)), bar(share));
  };
  return [
    facts([
      ['State', h('span.line', node.state ? null : pill('good', 'open'), statePills(node), awaits)],
      ['Zone', node.zone],
      ['Problems', problems?.join(', ')],
      ['Taints', taints?.map(taint => h('p', h('code', taint)))],
    ]),
    section('Requested', h('ul', resource('CPU', milliCPU, cpu), resource('Memory', bytes, memory)),
      h('p.quiet', 'A container that requests none counts as 100m and 200Mi, as it does for the scheduler.')),
    section('Pods', pods.length === 0 && empty('It has no pods.'),
      h('ul', pods.map(pod => h('li.line.listed', {'data-key': `${pod.namespace}/${pod.name}`},
        podLink(pod.namespace, pod.name), pod.state && pill('plain', pod.state), pod.held && pill('warn', pod.held),
        h('span.end.quiet', `${cpu(pod.milliCPU)} · ${memory(pod.memory)}`))))),
  ];
}
