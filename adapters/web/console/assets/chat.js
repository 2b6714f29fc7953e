// The server draws everything. This script only sends what the operator does, and swaps in what changed.
const log = document.getElementById("log");
const composer = document.getElementById("composer");
const input = composer.elements.text;
const trouble = document.getElementById("trouble");
const timeline = document.getElementById("timeline");

function report(text) {
  trouble.textContent = text;
  trouble.hidden = !text;
}

async function request(path, fields) {
  const response = await fetch(path, fields && { method: "POST", body: new URLSearchParams(fields) }).catch(() => {
    throw new Error("The console does not answer. Is it still running?");
  });
  const body = await response.text();
  if (!response.ok) throw new Error(body);
  return body;
}

// act gives the server's answer, or undefined once it has reported a failure.
async function act(path, fields = {}) {
  report("");
  return request(path, fields).catch((error) => report(error.message));
}

function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content.firstElementChild;
}

const scrollToEnd = () => scrollTo(0, document.documentElement.scrollHeight);

// update leaves unchanged entries alone, so that they keep their focus and selection.
function update(fresh) {
  const atEnd = innerHeight + scrollY > document.documentElement.scrollHeight - 120;
  const entries = [...fresh.children];
  for (const shown of [...log.children]) {
    if (!entries.some((entry) => entry.id === shown.id)) shown.remove();
  }
  for (const entry of entries.filter((entry) => !("unchanged" in entry.dataset))) {
    const shown = document.getElementById(entry.id);
    const hadFocus = shown?.contains(document.activeElement);
    if (shown) shown.replaceWith(entry);
    else log.append(entry);
    if (hadFocus) entry.focus({ preventScroll: true });
  }
  Object.assign(log.dataset, fresh.dataset);
  timeline.search = new URLSearchParams({ id: log.dataset.thread });
  timeline.hidden = Boolean(document.getElementById("welcome"));
  if (atEnd) scrollToEnd();
}

async function follow() {
  for (let failed = false; ; ) {
    try {
      update(parse(await request(`/chat/log?known=${log.dataset.version}`)));
      if (failed) report("");
      failed = false;
    } catch (error) {
      failed = true;
      report(error.message);
      await new Promise((resume) => setTimeout(resume, 2000));
    }
  }
}

async function say(text) {
  input.focus();
  scrollToEnd();
  if ((await act("/chat/say", { text })) === undefined) input.value ||= text;
}

function openDialog(dialog) {
  const form = dialog.querySelector("form");
  dialog.addEventListener("close", () => dialog.remove());
  dialog.querySelector("[data-cancel]").addEventListener("click", () => dialog.close());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const problems = JSON.parse((await act("/chat/submit", new FormData(form))) ?? "[]");
    for (const slot of form.querySelectorAll(".problem")) {
      slot.textContent = problems.filter((p) => `problem-${p.ID}` === slot.id).map((p) => p.Text).join(" ");
    }
    if (problems.length) document.getElementById(`field-${problems[0].ID}`).focus();
    else dialog.close();
  });
  document.body.append(dialog);
  dialog.showModal();
}

log.addEventListener("click", async (event) => {
  const { say: text, button } = event.target.dataset;
  if (text) say(text);
  const dialog = button && (await act("/chat/click", { button }));
  if (dialog && !document.querySelector("dialog")) openDialog(parse(dialog));
});

composer.addEventListener("submit", (event) => {
  event.preventDefault();
  const text = input.value;
  input.value = "";
  if (text.trim()) say(text);
});

input.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    if (input.value) composer.requestSubmit();
  }
});

document.getElementById("new").addEventListener("click", () => act("/chat/new").then(() => input.focus()));

scrollToEnd();
follow();
