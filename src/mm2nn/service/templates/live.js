// Keeps the dashboard current, and sends the marks that are put on findings.

const present = document.getElementById("present"), lost = document.getElementById("lost");

async function asked(address, method = "GET") {
  const reply = await fetch(address, { method, signal: AbortSignal.timeout(5000) });
  if (!reply.ok) throw new Error(`the reply was ${reply.status}`);
  return reply.text();
}

// A part that has not changed stays, and with it the focus, a selection, or a tap that is under way.
async function refresh() {
  const parts = [...new DOMParser().parseFromString(await asked("present"), "text/html").body.children];
  for (const old of [...present.children]) if (!parts.some((part) => part.isEqualNode(old))) old.remove();
  parts.forEach((part, place) => {
    const old = present.children[place] ?? null;
    if (!part.isEqualNode(old)) present.insertBefore(part, old);
  });
}

async function keepCurrent() {
  const failure = await refresh().catch((error) => error);
  lost.hidden = !failure;
  lost.textContent = failure ? `The service does not answer (${failure.message}), so what is shown is out of date.` : "";
  document.body.classList.toggle("stale", Boolean(failure));
  setTimeout(keepCurrent, 1000);
}

present.addEventListener("click", ({ target }) => {
  if (!target.dataset.action) return;
  asked(target.dataset.action, "POST").then(refresh).catch(() => { target.textContent = "Not saved"; });
});
keepCurrent();
