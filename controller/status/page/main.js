// Asks for a snapshot for as long as the page is in view, and shows it.

import {show} from './dom.js';
import {startDrawer} from './drawer.js';
import {holds} from './holds.js';
import {nodes, watchSkylines} from './nodes.js';
import {banners, noteGap, state, tiles} from './summary.js';
import {timeline} from './timeline.js';
import {count, nodeHash, now, podHash, setClock} from './words.js';

const pollEvery = 500;
const patience = 25000;

const part = id => document.getElementById(id);
const search = part('find').elements.text;

let snapshot = {}, tag = '', heard, lost = false;

async function poll() {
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
    [heard, lost] = [new Date(now()).toISOString(), false];
  } catch {
    lost = true;
  }
}

function render() {
  const notices = lost ? [{kind: 'lost', since: heard, detail: 'This page keeps trying. Is kubectl port-forward still running?'}] : snapshot.banners ?? [];
  const current = state(snapshot, notices);
  document.title = `reseat · ${current.textContent}`;
  document.body.classList.toggle('stale', lost);
  show(part('state'), current);
  show(part('banners'), banners(notices));
  part('board').hidden = !snapshot.synced;
  if (!snapshot.synced) return;
  show(part('size'), `${count(snapshot.nodes?.length ?? 0, 'node')} · ${count(snapshot.pods, 'pod')} · ${count(snapshot.namespaces, 'namespace')} opted in`);
  show(part('tiles'), tiles(snapshot));
  show(part('nodes'), nodes(snapshot, search.value.includes('/') ? '' : search.value.trim().toLowerCase()));
  show(part('holds'), holds(snapshot));
  show(part('timeline'), timeline(snapshot));
}

search.addEventListener('input', render);
part('find').addEventListener('submit', event => {
  event.preventDefault();
  const [first, pod] = search.value.trim().split('/');
  if (pod) location.hash = podHash(first, pod);
  else if (snapshot.nodes?.some(node => node.name === first)) location.hash = nodeHash(first);
  else part('nodes').querySelector('a')?.focus();
});
document.addEventListener('keydown', event => {
  if (event.key === '/' && event.target !== search && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.select();
    search.focus();
  }
});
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
    setTimeout(follow, lost ? 4 * pollEvery : pollEvery);
  }
}
follow();
