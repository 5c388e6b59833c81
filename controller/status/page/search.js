// The search box. It filters the nodes, and asks reseat for the pods that match.

import {h, show} from './dom.js';
import {complaint, empty, heading, nodeHash, nodeLink, number, pill, podHash, podLink} from './words.js';

const typingPause = 150;
const nodePrefix = /^(nodes?|no)\//;

// startSearch returns a function that gives the text by which to filter the nodes.
export function startSearch(form, results, {nodeNames, changed}) {
  const box = form.elements.text, typed = () => box.value.trim().toLowerCase();
  const nodeFilter = () => typed().includes('/') && !nodePrefix.test(typed()) ? '' : typed().replace(nodePrefix, '');
  let asking, timer;

  // ask shows the matching pods and returns them, or returns nothing if a later search has begun.
  async function ask() {
    clearTimeout(timer);
    asking?.abort();
    const {signal} = asking = new AbortController(), text = typed();
    let found = {count: 0}, problem;
    try {
      const response = text && await fetch(`data/search?${new URLSearchParams({text})}`, {signal});
      if (response.ok) found = await response.json();
      else if (response) problem = complaint(await response.text());
    } catch {
      problem = 'No answer from reseat.';
    }
    if (signal.aborted) return undefined;
    results.hidden = !text || found.count === 0 && (nodePrefix.test(text) || nodeNames().some(name => name.includes(text)));
    show(results, matches(found, problem));
    return found.pods ?? [];
  }

  box.addEventListener('input', () => {
    clearTimeout(timer);
    timer = setTimeout(ask, typingPause);
    changed();
  });
  form.addEventListener('submit', async event => {
    event.preventDefault();
    if (nodeNames().includes(nodeFilter())) {
      location.hash = nodeHash(nodeFilter());
      return;
    }
    const pods = await ask();
    if (!pods) return;
    const exact = pods.filter(pod => pod.exact), [only, another] = exact.length > 0 ? exact : pods;
    if (only && !another) location.hash = podHash(only.namespace, only.name);
    else (only ? results : document.getElementById('nodes')).querySelector('a')?.focus();
  });
  document.addEventListener('keydown', event => {
    if (event.key === '/' && event.target !== box && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      box.select();
      box.focus();
    }
  });
  return nodeFilter;
}

function matches({count, pods = []}, problem) {
  return [
    heading('found-title', 'Pods', count > pods.length ? `the first ${pods.length} of ${number(count)} that match` : `${number(count)} found`),
    count === 0 && empty(problem ?? 'No pod or workload has that in its name.'),
    h('ul', pods.map(({namespace, name, node, workload, gone}) => h('li.line.listed', {'data-key': `${namespace}/${name}`},
      podLink(namespace, name), gone && pill('plain', 'gone'), node && h('span.quiet', 'on ', nodeLink(node)),
      h('span.end.quiet', workload.kind)))),
  ];
}
