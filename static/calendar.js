// Dragging over a node type's picture opens the form with that window and that many nodes.
document.addEventListener("pointerdown", (down) => {
  const target = down.target instanceof Element ? down.target : null;
  const band = target?.closest("svg[data-ask]");
  const axis = band?.closest("[data-stops]");
  const mark = band?.querySelector(".picked");
  if (!(band instanceof SVGElement && axis instanceof HTMLElement && mark)) return;
  // A finger scrolls, and has the links in the row below.
  if (down.button !== 0 || down.pointerType === "touch" || target?.closest("a")) return;
  down.preventDefault();

  const stops = (axis.dataset.stops ?? "").split(" ").map(Number);
  const [first, last, now, nodes] = [stops[0], stops[stops.length - 1], Number(axis.dataset.now), Number(band.dataset.nodes)];

  /** The step and the row under the pointer. @param {PointerEvent} event */
  const place = (event) => {
    const box = band.getBoundingClientRect();
    const time = first + ((event.clientX - box.left) / box.width) * (last - first);
    const step = stops.slice(1, -1).filter((stop) => stop <= time).length;
    return { step, row: Math.max(0, Math.min(nodes - 1, Math.floor(((event.clientY - box.top) / box.height) * nodes))) };
  };
  const start = place(down);

  /** @param {PointerEvent} event */
  const pick = (event) => {
    const end = place(event);
    const [from, to] = [stops[Math.min(start.step, end.step)], stops[Math.max(start.step, end.step) + 1]];
    const [top, count] = [Math.min(start.row, end.row), Math.abs(start.row - end.row) + 1];
    const parts = { x: (from - first) / (last - first), width: (to - from) / (last - first), y: top / nodes, height: count / nodes };
    for (const [name, part] of Object.entries(parts)) mark.setAttribute(name, `${part * 100}%`);
    return { from, to, count };
  };

  const drag = new AbortController();
  const finish = () => {
    drag.abort();
    mark.removeAttribute("width");
  };
  document.addEventListener("pointermove", pick, drag);
  document.addEventListener("pointercancel", finish, drag);
  document.addEventListener("keydown", (key) => key.key === "Escape" && finish(), drag);
  document.addEventListener(
    "pointerup",
    (up) => {
      const { from, to, count } = pick(up);
      finish();
      if (to <= now || Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) < 4) return;
      const form = new URL(band.dataset.ask ?? "", location.href);
      form.searchParams.set("nodes", String(count));
      if (from > now) form.searchParams.set("starts_at", new Date(from * 1000).toISOString());
      form.searchParams.set("ends_at", new Date(to * 1000).toISOString());
      location.assign(form);
    },
    drag,
  );
});
