// Asks for a snapshot for as long as the page is in view, and shows it.

import {show} from './dom.js';
import {startDrawer} from './drawer.js';
import {holds} from './holds.js';
import {nodes, watchSkylines} from './nodes.js';
import {startSearch} from './search.js';
import {banners, noteGap, state, tiles} from './summary.js';
import {timeline} from './timeline.js';
import {count, now, setClock} from './words.js';

const pollEvery = 500;
// After slowAfter without an answer the page says so, and it goes on waiting until patience runs out.
const slowAfter = 3000, patience = 25000;

const part = id => document.getElementById(id);

// contact is 'fresh', 'slow' or 'lost'.
let snapshot = {}, tag = '', heard, contact = 'fresh';

const silences = {
  slow: 'reseat is busy or frozen, so what you see may be out of date.',
  lost: 'This page keeps trying. Is kubectl port-forward still running?',
};
const nodeFilter = startSearch(part('find'), part('found'), {nodeNames: () => snapshot.nodes?.map(node => node.name) ?? [], changed: render});

async function poll() {
  const slow = setTimeout(() => {
    if (contact === 'fresh') contact = 'slow';
    render();
  }, slowAfter);
  try {
    const response = await fetch('data/snapshot', {headers: {'If-None-Match': tag}, signal: AbortSignal.timeout(patience)});
    if (response.ok) {
      snapshot = await response.json();
      tag = response.headers.get('ETag');
    } else if (response.status !== 304) {
      throw new Error(response.statusText);
    }
    setClock(response.headers.get('Date'));
    noteGap(snapshot);
    [heard, contact] = [new Date(now()).toISOString(), 'fresh'];
  } catch {
    contact = 'lost';
  }
  clearTimeout(slow);
}

function render() {
  const notices = contact === 'fresh' ? snapshot.banners ?? [] : [{kind: 'lost', since: heard, detail: silences[contact]}];
  if (notices.length === 0 && !snapshot.synced) return;
  const current = state(snapshot, notices);
  document.title = `reseat · ${current.textContent}`;
  document.body.classList.toggle('stale', contact !== 'fresh');
  show(part('state'), current);
  show(part('banners'), banners(notices));
  part('board').hidden = !snapshot.synced;
  if (!snapshot.synced) return;
  show(part('size'), `${count(snapshot.nodes?.length ?? 0, 'node')} · ${count(snapshot.pods, 'pod')} · ${count(snapshot.namespaces, 'namespace')} opted in`);
  show(part('tiles'), tiles(snapshot));
  show(part('nodes'), nodes(snapshot, nodeFilter()));
  show(part('holds'), holds(snapshot));
  show(part('timeline'), timeline(snapshot));
}

// The timeline builds a long list only once it is unfolded.
part('timeline').addEventListener('toggle', render, true);
watchSkylines(part('nodes'));
startDrawer(part('drawer'), part('answer'));

async function follow() {
  try {
    if (!document.hidden) {
      await poll();
      render();
    }
  } finally {
    setTimeout(follow, contact === 'lost' ? 4 * pollEvery : pollEvery);
  }
}
follow();
