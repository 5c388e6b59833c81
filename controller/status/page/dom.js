// Everything on the page is built here, from elements and text nodes. No string
// is ever parsed as markup, and the Content-Security-Policy forbids it.

const svgTags = new Set(['svg', 'path', 'title']);
// Control characters, and those that would reorder the text around them.
const unprintable = /[\u0000-\u0008\u000b-\u001f\u007f\u202a-\u202e\u2066-\u2069]/g;

// h('a.pod', {href}, 'text') makes an element. Children that are falsy are left
// out, and a number must come as a string. `vars` sets CSS custom properties.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = svgTags.has(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  const {vars = {}, class: more, ...attributes} = children[0]?.constructor === Object ? children.shift() : {};
  element.classList.add(...classes, ...(more ? [more] : []));
  for (const [name, value] of Object.entries(attributes)) {
    if (value || value === 0) element.setAttribute(name, value === true ? '' : value);
  }
  for (const [name, value] of Object.entries(vars)) element.style.setProperty(`--${name}`, value);
  element.append(...nodesOf(children));
  return element;
}

function nodesOf(children) {
  return children.flat(Infinity).filter(Boolean)
    .map(child => child instanceof Node ? child : document.createTextNode(child.replace(unprintable, '\ufffd')));
}

// show makes an element's children look like these. It keeps the elements that are
// there, so that focus, selection, scrolling and transitions survive an update.
// Children are matched by their data-key, and otherwise in order.
export function show(parent, ...children) {
  const focused = document.activeElement, around = [];
  for (let element = focused; parent.contains(element); element = element.parentElement) around.push(element);
  patchChildren(parent, nodesOf(children));
  if (around.length === 0 || focused.isConnected) return;
  // What had the focus is gone, so it goes to the nearest thing that is left: the fold that took it, if any did.
  const left = around.filter(element => element.isConnected), find = selector => left.map(element => element.querySelector(selector)).find(Boolean);
  (find(`a[href="${CSS.escape(focused.getAttribute('href') ?? '')}"]`) ?? left[1]?.querySelector('summary') ?? find('a, summary'))?.focus({preventScroll: true});
}

// chosen has each <details> that the reader has folded or unfolded.
const chosen = new WeakSet();
document.addEventListener('click', event => {
  const summary = event.target.closest('summary');
  if (summary) chosen.add(summary.parentElement);
});

const identity = node => `${node.nodeName} ${node.dataset?.key ?? ''}`;

function patchChildren(parent, wanted) {
  const spare = new Map();
  for (const node of parent.childNodes) {
    if (!spare.has(identity(node))) spare.set(identity(node), []);
    spare.get(identity(node)).push(node);
  }
  const children = wanted.map(node => {
    const old = spare.get(identity(node))?.shift();
    return old ? patch(old, node) : node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  const focused = document.activeElement;
  children.forEach((node, i) => {
    if (parent.childNodes[i] !== node) parent.insertBefore(node, parent.childNodes[i] ?? null);
  });
  if (document.activeElement !== focused) focused?.focus({preventScroll: true}); // a moved element loses it
}

function patch(old, node) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== node.data) old.data = node.data;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...node.getAttributeNames()])) {
    const value = node.getAttribute(name);
    // An update may unfold a <details> that the reader has not touched, and never folds one.
    if (name === 'open' && (value === null || chosen.has(old))) continue;
    if (value === old.getAttribute(name)) continue;
    if (name === 'style') old.style.cssText = node.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  patchChildren(old, [...node.childNodes]);
  return old;
}
