// The drawer that explains one pod or node. The address bar says which, so that an
// explanation can be linked to, and Back goes back.

import {h, show} from './dom.js';
import {explainNode, explainPod} from './explain.js';
import {complaint, empty} from './words.js';

const refreshEvery = 2000;

function subjectOf(hash) {
  try {
    const [kind, first, second] = hash.slice(1).split('/').map(decodeURIComponent);
    if (kind === 'node' && first) return {kind, title: first, query: {name: first}, view: explainNode};
    if (kind === 'pod' && second) return {kind, title: `${first}/${second}`, query: {namespace: first, name: second}, view: explainPod};
  } catch {
    // A malformed address names nothing.
  }
  return null;
}

export function startDrawer(dialog, body) {
  let asking, timer, opener;

  const fill = (subject, content) =>
    show(body, h('div', {'data-key': subject.title}, h('p.kind', subject.kind), h('h2', {id: 'drawer-title'}, subject.title), content));

  async function refresh(subject, signal) {
    if (!document.hidden) {
      let content;
      try {
        const response = await fetch(`data/${subject.kind}?${new URLSearchParams(subject.query)}`, {signal});
        content = response.ok ? subject.view(await response.json()) : empty(complaint(await response.text()));
      } catch {
        content = empty('No answer from reseat.');
      }
      if (signal.aborted) return;
      fill(subject, content);
    }
    timer = setTimeout(refresh, refreshEvery, subject, signal);
  }

  function follow() {
    asking?.abort();
    asking = null;
    clearTimeout(timer);
    const subject = subjectOf(location.hash);
    if (!subject) {
      dialog.close();
      opener?.focus({preventScroll: true});
      return;
    }
    fill(subject, empty('Asking…'));
    if (dialog.open) dialog.querySelector('button').focus();
    else dialog.showModal();
    asking = new AbortController();
    refresh(subject, asking.signal);
  }

  function dismiss() {
    history.replaceState(null, '', location.pathname);
    follow();
  }

  // Following a link drops the focus before the dialog can note where it was.
  document.addEventListener('focusin', event => {
    if (!dialog.contains(event.target)) opener = event.target;
  });
  dialog.addEventListener('cancel', dismiss);
  dialog.addEventListener('close', () => {
    if (asking && !dialog.open) dismiss(); // by its button
  });
  dialog.addEventListener('click', event => {
    if (event.target === dialog) dismiss(); // its children cover all but the backdrop
  });
  window.addEventListener('hashchange', follow);
  follow();
}
