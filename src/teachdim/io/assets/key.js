// The guide shows one couplet at a time. Its state is the URL fragment: a couplet (3) or a final lead (3a).
// It reads the key from the page, and writes names only as text.
const MAX_CANDIDATES = 30;
const getElement = (id) => document.getElementById(id);
const getCondition = (lead) => lead.querySelector(".condition").textContent;

function createLink(text, id) {
  const link = document.createElement("a");
  link.textContent = text;
  link.href = `#${id}`;
  return link;
}

/** Return the leads from couplet 1 to a couplet or a lead. */
function listPath(node) {
  const path = [];
  let lead = node.matches(".lead") ? node : getElement(node.dataset.source);
  while (lead) {
    path.push(lead);
    lead = getElement(lead.parentElement.dataset.source);
  }
  return path.reverse();
}

/** Return the distinct names at or below a couplet or a lead. */
function listCandidates(node) {
  const names = new Set();
  const pending = [node];
  for (const current of pending) {
    for (const name of current.querySelectorAll("b")) names.add(name.textContent);
    for (const lead of current.querySelectorAll(".lead")) {
      if (lead.dataset.next) pending.push(getElement(lead.dataset.next));
    }
  }
  return [...names];
}

function getCurrentNode() {
  const node = getElement(location.hash.slice(1));
  if (!node?.matches(".couplet, .lead")) return getElement("1");
  return getElement(node.dataset.next) ?? node;
}

function createAnswerItem(lead) {
  const item = document.createElement("li");
  item.append(createLink(getCondition(lead), lead.parentElement.id));
  return item;
}

function renderGuide() {
  const node = getCurrentNode();
  const isResult = node.matches(".lead");
  const path = listPath(node);
  const names = listCandidates(node);
  const choices = [...node.querySelectorAll(".lead")].map((lead) =>
    createLink(getCondition(lead), lead.dataset.next || lead.id),
  );
  const ellipsis = names.length > MAX_CANDIDATES ? ", …" : "";
  const candidates = `${names.length} possible: ${names.slice(0, MAX_CANDIDATES).join(", ")}${ellipsis}`;
  getElement("guide").hidden = false;
  getElement("guide").classList.toggle("result", isResult);
  getElement("answers").replaceChildren(...path.map(createAnswerItem));
  getElement("prompt").textContent = isResult ? names.join(" or ") : `${node.id}. ${node.dataset.column}`;
  getElement("choices").replaceChildren(...choices);
  getElement("candidates").textContent = isResult ? "" : candidates;
  getElement("back").href = `#${path.at(-1)?.parentElement.id ?? 1}`;
  getElement("back").parentElement.hidden = path.length === 0;
}

// A link in the guide must not scroll to its couplet in the whole key.
getElement("guide").addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link) return;
  event.preventDefault();
  history.pushState(null, "", link.hash);
  renderGuide();
  getElement("prompt").focus();
});
addEventListener("hashchange", renderGuide);
renderGuide();
