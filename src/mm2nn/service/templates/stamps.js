// Says so when a model on the page has been rebuilt, has learned, was rolled back or is gone.

async function compareStamps() {
  const notice = document.getElementById("changed"), shown = JSON.parse(notice.dataset.stamps);
  const reply = await fetch(`${notice.dataset.home}stamps`, { signal: AbortSignal.timeout(5000) }).catch(() => null);
  const current = reply?.ok && (await reply.json().catch(() => null));
  if (current) {
    const changed = Object.keys(shown).filter((name) => shown[name] !== current[name]);
    const words = `${changed.join(", ")} ${changed.length === 1 ? "has" : "have"} changed.`, lead = notice.querySelector("b");
    if (lead.textContent !== words) lead.textContent = words;
    notice.hidden = !changed.length;
  }
  setTimeout(compareStamps, 2000);
}

compareStamps();
