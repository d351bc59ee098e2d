// Every page works without this script. It adds live updates, the notice that the daemon is away, and small comforts.
"use strict";

const pollMilliseconds = 2000;
const patienceMilliseconds = 10000;

// update changes only what differs, so that the focus, a selection, typed text and an open menu all stay.
function update(shown, fresh) {
  if (shown.nodeName !== fresh.nodeName) {
    shown.replaceWith(fresh);
    return;
  }
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.nodeValue !== fresh.nodeValue) {
      shown.nodeValue = fresh.nodeValue;
    }
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) {
      continue;
    }
    if (value === null) {
      shown.removeAttribute(name);
    } else {
      shown.setAttribute(name, value);
    }
  }
  const shownChildren = [...shown.childNodes];
  const freshChildren = [...fresh.childNodes];
  freshChildren.slice(0, shownChildren.length).forEach((child, i) => update(shownChildren[i], child));
  shown.append(...freshChildren.slice(shownChildren.length));
  shownChildren.slice(freshChildren.length).forEach((child) => child.remove());
}

// poll returns whether the daemon has answered.
async function poll() {
  const live = "live" in document.body.dataset;
  const signal = AbortSignal.timeout(patienceMilliseconds);
  const response = await fetch(live ? location.href : "/healthz", { signal });
  if (response.status >= 500) {
    return false;
  }
  if (response.redirected) {
    location.reload(); // the session has ended
  } else if (live) {
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    update(document.getElementById("main"), fresh.getElementById("main"));
  }
  return true;
}

async function keepPolling(notice) {
  if (!document.hidden) {
    notice.hidden = await poll().catch(() => false);
  }
  setTimeout(keepPolling, pollMilliseconds, notice);
}

function closeMenus(except) {
  for (const menu of document.querySelectorAll("details.more[open]")) {
    menu.open = menu.contains(except);
  }
}

document.addEventListener("click", async (event) => {
  closeMenus(event.target);
  if (event.target.matches("[data-copy]")) {
    await navigator.clipboard.writeText(event.target.nextElementSibling.textContent);
    event.target.textContent = "Copied";
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    closeMenus(null);
  }
});

// The button Add of a folded list leads back to that list.
document.querySelector(":target")?.closest("details")?.setAttribute("open", "");
document.querySelector("form[data-automatic]")?.submit();

const away = document.getElementById("away");
if (away) {
  setTimeout(keepPolling, pollMilliseconds, away);
}
