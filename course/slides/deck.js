// Turns the slides by key or button, and shows the speaker's notes.
(() => {
  "use strict";
  const slides = [...document.querySelectorAll("section")];
  const byId = (id) => document.getElementById(id);
  let current = 0;
  let speaker = null;

  function report() {
    byId("position").value = `${current + 1} / ${slides.length}`;
    if (!speaker || speaker.closed) return;
    const title = (i) => slides[i]?.querySelector("h1, h2").textContent ?? "the end";
    const line = (tag, textContent) => Object.assign(speaker.document.createElement(tag), { textContent });
    speaker.document.body.replaceChildren(
      line("h2", `${current + 1}. ${title(current)}`),
      ...[...slides[current].querySelector("aside").children].map((node) => node.cloneNode(true)),
      line("i", `Next: ${title(current + 1)}`),
    );
  }

  function go(index) {
    current = Math.max(0, Math.min(slides.length - 1, index));
    slides[current].scrollIntoView();
    report();
  }

  function toggleNotes() {
    byId("notes").ariaPressed = document.body.classList.toggle("notes");
    go(current);
  }

  function openSpeaker() {
    speaker = window.open("", "speaker-notes", "width=640,height=520");
    if (!speaker) return toggleNotes(); // pop-ups are blocked
    speaker.document.title = "Speaker notes";
    speaker.document.body.style.cssText = "margin: 1em; font: 20px/1.45 system-ui, sans-serif";
    speaker.onkeydown = onKey;
    report();
  }

  const [next, previous] = [() => go(current + 1), () => go(current - 1)];
  const keys = {
    ArrowRight: next, PageDown: next, " ": next, ArrowLeft: previous, PageUp: previous,
    Home: () => go(0), End: () => go(slides.length), n: toggleNotes, s: openSpeaker,
  };

  function onKey(event) {
    const { key, target } = event;
    if (!keys[key] || event.ctrlKey || event.metaKey || event.altKey) return;
    // An explorer keeps its keys, except the two that a presenter's clicker sends.
    if (target.closest(".osr-explorer") && !/^(Page|[ns]$)/.test(key)) return;
    if (key === " " && target.closest("button")) return;
    event.preventDefault();
    if (key.startsWith("Page")) target.blur();
    keys[key]();
  }

  addEventListener("keydown", onKey);
  addEventListener("scroll", () => {
    current = Math.max(0, slides.findLastIndex((s) => s.getBoundingClientRect().top < innerHeight / 2));
    report();
  });
  let width = innerWidth;
  addEventListener("resize", () => (width !== (width = innerWidth) || width > 700) && go(current));
  Object.entries({ next, previous, notes: toggleNotes, speaker: openSpeaker }).forEach(([id, action]) => (byId(id).onclick = action));
  report();
})();
