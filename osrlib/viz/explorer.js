// Draws the frames that explorer.py computed. Text only ever enters the page as text nodes.
(() => {
  "use strict";
  const TAU = 2 * Math.PI;
  const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
  const range = (n) => Array.from({ length: n }, (_, i) => i);
  const each = (value, i) => (Array.isArray(value) ? value[i] : value);
  const colour = (mark, i) => mark.palette[each(mark.color, i)] || "currentColor";
  const row = (columns, i) => columns.map((column) => column[i]);
  const short = (value, digits = 10) => String(+value.toPrecision(digits)).replace(/^-/, "−");
  const path = (points) => points.map((p, i) => `${i ? "L" : "M"}${p[0].toFixed(1)} ${p[1].toFixed(1)}`).join("");

  const set = (node, attributes) => Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  function add(parent, node, attributes = {}, text = "") {
    set(node, attributes);
    if (text) node.textContent = text;
    return parent.appendChild(node);
  }
  const html = (parent, tag, ...rest) => add(parent, document.createElement(tag), ...rest);
  const svg = (parent, tag, ...rest) => add(parent, document.createElementNS("http://www.w3.org/2000/svg", tag), ...rest);
  const stroke = (mark, i) => ({
    fill: "none", stroke: colour(mark, i), "stroke-width": each(mark.width, i) ?? 1.5, "stroke-linejoin": "round",
    "stroke-dasharray": mark.dash ? "5 4" : "none", opacity: each(mark.opacity, i),
  });

  function symbol(parent, shape, x, y, r, fill, opacity) {
    const outline = { fill: "none", stroke: fill, "stroke-width": Math.max(1.3, r / 3), opacity };
    if (shape === "cross") return svg(parent, "path", { d: path([[x - r, y - r], [x + r, y + r]]) + path([[x - r, y + r], [x + r, y - r]]), ...outline });
    if (shape !== "star") return svg(parent, "circle", { cx: x, cy: y, r, ...(shape === "ring" ? outline : { fill, opacity }) });
    const corner = (k, s = r * (k % 2 ? 0.55 : 1.3)) => [x + s * Math.sin((k * TAU) / 10), y - s * Math.cos((k * TAU) / 10)];
    svg(parent, "path", { d: `${path(range(10).map((k) => corner(k)))}Z`, fill, opacity, stroke: "currentColor", "stroke-width": 0.8 });
  }

  // ---- Marks. view.to maps a position to [x, y, depth] in pixels; depth < 0 is behind the sphere.
  const fade = (p) => (p[2] < 0 ? 0.2 : 1);
  const items = (mark) => range(mark.at[0].length);
  function curve(g, points, style) {
    for (const behind of [true, false]) {
      const on = points.map((p) => p[2] < 0 === behind);
      const d = points.map((p, i) => (on[i] || on[i - 1] ? path([p]).replace("M", on[i - 1] ? "L" : "M") : "")).join("");
      if (d) svg(g, "path", { ...style, d, opacity: style.opacity * (behind ? 0.2 : 1) });
    }
  }
  const MARKS = {
    line(g, mark, view) {
      const points = items(mark).map((i) => view.to(row(mark.at, i)));
      if (mark.fill && points.length && view.floor) {
        const d = path([[points[0][0], view.floor], ...points, [points.at(-1)[0], view.floor]]);
        svg(g, "path", { d, fill: colour(mark, 0), opacity: 0.28 * mark.opacity });
      }
      curve(g, points, stroke(mark, 0));
    },
    points(g, mark, view) {
      for (const i of items(mark)) {
        const p = view.to(row(mark.at, i));
        symbol(g, mark.shape, p[0], p[1], each(mark.size, i), colour(mark, i), each(mark.opacity, i) * fade(p));
        if ((mark.images || mark.names) && view.shows(p)) view.spots.push({ p, image: mark.images?.[i], name: mark.names?.[i] });
      }
    },
    bars(g, mark, view) {
      for (const i of items(mark)) {
        const [x, y] = row(mark.at, i), [left, top] = view.to([x - mark.width / 2, y]), [right] = view.to([x + mark.width / 2, y]);
        const d = path([[left, view.floor], [left, top], [right, top], [right, view.floor]]);
        svg(svg(g, "path", { d, fill: colour(mark, i), opacity: each(mark.opacity, i) }), "title", {}, short(y));
      }
    },
    arrows(g, mark, view) {
      for (const i of items(mark)) {
        const a = view.to(row(mark.at, i)), b = view.to(row(mark.to, i)), style = stroke(mark, i);
        const length = Math.hypot(b[0] - a[0], b[1] - a[1]) || 1, [u, v] = [(b[0] - a[0]) / length, (b[1] - a[1]) / length];
        const head = mark.head ? Math.min(length, 5 + 2 * style["stroke-width"]) : 0, neck = [b[0] - head * u, b[1] - head * v];
        const arrow = svg(g, "g", { opacity: style.opacity * (b[2] < 0 ? 0.4 : 1) });
        svg(arrow, "path", { ...style, opacity: 1, d: path([a, neck]) });
        const wing = (side) => [neck[0] + side * head * v, neck[1] - side * head * u];
        if (head) svg(arrow, "path", { d: path([b, wing(0.45), wing(-0.45)]), fill: style.stroke });
      }
    },
    ellipses(g, mark, view) {
      for (const i of items(mark)) {
        const [x, y] = row(mark.at, i), [a, b] = row(mark.radii, i), turn = each(mark.angle, i);
        const edge = range(72).map((k) => [a * Math.cos((k * TAU) / 72), b * Math.sin((k * TAU) / 72)])
          .map(([u, v]) => view.to([x + u * Math.cos(turn) - v * Math.sin(turn), y + u * Math.sin(turn) + v * Math.cos(turn)]));
        svg(g, "path", { ...stroke(mark, i), d: `${path(edge)}Z`, fill: colour(mark, i), "fill-opacity": mark.fill ? 0.16 : 0 });
      }
    },
    caps(g, mark, view) {
      const { middle, radius } = view, arc = `A${radius} ${radius} 0 0`;
      for (const i of items(mark)) {
        const centre = row(mark.at, i), angle = clamp(each(mark.angle, i), 0, Math.PI), edge = circle(centre, angle).map(view.to);
        // The hidden part of the edge is pushed out to the horizon, which leaves the visible area.
        const rim = edge.map(([x, y, depth]) => {
          const push = depth < 0 ? radius / (Math.hypot(x - middle, y - middle) || 1) : 1;
          return [(x - middle) * push, (y - middle) * push, depth];
        });
        let d = rim.map(([x, y, depth], k) => {
          const last = rim[k - 1], step = !k ? "M" : depth < 0 && last[2] < 0 ? `${arc} ${+(last[0] * y > last[1] * x)} ` : "L";
          return `${step}${middle + x} ${middle + y}`;
        }).join("");
        if (-view.to(centre)[2] > Math.cos(angle)) d += `M${middle - radius} ${middle}${arc} 1 ${middle + radius} ${middle}${arc} 1 ${middle - radius} ${middle}`;
        svg(g, "path", { d, fill: colour(mark, i), "fill-rule": "evenodd", opacity: 0.22 * each(mark.opacity, i) });
        curve(g, edge, stroke(mark, i));
      }
    },
    labels(g, mark, view) {
      for (const i of items(mark)) {
        const p = view.to(row(mark.at, i)), style = `fill:${colour(mark, i)};stroke:var(--paper);stroke-width:3;paint-order:stroke;font-weight:600`;
        svg(g, "text", { x: p[0], y: p[1], dy: ".35em", "text-anchor": "middle", "font-size": each(mark.size, i), opacity: fade(p), style }, mark.texts[i]);
      }
    },
    rule(g, mark, view) {
      const [x, y] = view.to(row(mark.at, 0));
      svg(g, "path", { ...stroke(mark, 0), d: mark.vertical ? `M${x} 0V2000` : `M0 ${y}H2000` });
    },
    heatmap(g, mark, view) {
      const [[left, right], [first, last]] = mark.at, columns = mark.columns, rows = mark.cells.length / columns;
      const corner = (i, j) => view.to([left + (j * (right - left)) / columns, first + (i * (last - first)) / rows]);
      mark.cells.forEach((value, k) => {
        const i = Math.floor(k / columns), j = k % columns, a = corner(i, j), b = corner(i + 1, j + 1);
        const cell = { d: path([a, [b[0], a[1]], b, [a[0], b[1]]]), fill: colour(mark, +(value < 0)), "shape-rendering": "crispEdges" };
        svg(svg(g, "path", { ...cell, "fill-opacity": Math.min(1, Math.abs(value) / mark.limit) }), "title", {}, short(value));
      });
    },
  };

  // ---- Plots
  function span(axis, pad) {
    const warp = axis.log ? (value) => Math.log10(Math.max(value, 1e-300)) : (value) => value;
    const [low, high] = (axis.limits || axis.reach).map(warp), extra = axis.limits ? 0 : (high - low) * pad || +(high === low);
    return { ...axis, warp, low: low - extra, high: high + extra };
  }
  function ticks(axis, count, whole) {
    const low = Math.min(axis.low, axis.high), high = Math.max(axis.low, axis.high);
    if (axis.ticks) return axis.ticks.filter(([at]) => axis.warp(at) >= low && axis.warp(at) <= high);
    const decades = axis.log && high - low >= 2, [from, to] = axis.log && !decades ? [10 ** low, 10 ** high] : [low, high];
    const rough = Math.max((to - from) / Math.max(count, 2), decades || whole ? 1 : 0), power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((m) => m * power >= rough * 0.85), first = Math.ceil(from / step - 1e-9);
    let values = range(Math.floor(to / step + 1e-9) - first + 1).map((k) => (first + k) * step).map((v) => (decades ? 10 ** v : v));
    if (axis.log && !decades && high - low > 0.7) {
      values = range(9).map((k) => [1, 2, 5][k % 3] * 10 ** (Math.floor(low) + Math.floor(k / 3))).filter((v) => v >= from && v <= to);
    }
    return values.map((v) => [v, v && (Math.abs(v) >= 1e6 || Math.abs(v) < 1e-4) ? (+v.toPrecision(6)).toExponential() : short(v)]);
  }
  function plot(canvas, panel, width) {
    const height = panel.height || clamp(width * (panel.equal ? 0.95 : 0.72), 190, panel.equal ? 400 : 280);
    const heat = panel.marks.find((mark) => mark.kind === "heatmap"), pad = heat ? 0 : 0.04, x = span(panel.x, pad), y = span(panel.y, pad);
    if (heat?.matrix && !y.limits) [y.low, y.high] = [y.high, y.low];
    const yTicks = () => ticks(y, height / 48, heat?.matrix), longest = Math.max(2, ...yTicks().map(([, name]) => name.length));
    const left = (panel.axes ? Math.min(width / 3, 8 + 6.6 * longest) : 2) + (y.label ? 18 : 0), top = 8;
    const w = width - left - 10, h = height - top - (panel.axes ? 20 : 2) - (x.label ? 18 : 0);
    if (panel.equal) {
      const unit = Math.max(Math.abs(x.high - x.low) / w, Math.abs(y.high - y.low) / h);
      for (const [axis, size] of [[x, w], [y, h]]) {
        const middle = (axis.low + axis.high) / 2, half = (Math.sign(axis.high - axis.low) * unit * size) / 2;
        [axis.low, axis.high] = [middle - half, middle + half];
      }
    }
    const share = (axis, value) => (axis.warp(value) - axis.low) / (axis.high - axis.low);
    const to = ([a, b]) => [left + w * share(x, a), top + h * (1 - share(y, b)), 1];
    set(canvas, { width, height });
    const grid = (d) => heat || svg(canvas, "path", { d, stroke: "currentColor", opacity: 0.1 });
    const word = (attributes, text) => svg(canvas, "text", { "text-anchor": "middle", opacity: 0.75, ...attributes }, text);
    if (panel.axes) {
      for (const [value, name] of ticks(x, w / 56, heat?.matrix)) {
        if (!x.ticks) grid(`M${to([value, 1])[0]} ${top}v${h}`);
        word({ x: to([value, 1])[0], y: top + h + 15 }, name);
      }
      for (const [value, name] of yTicks()) {
        grid(`M${left} ${to([1, value])[1]}h${w}`);
        word({ x: left - 5, y: to([1, value])[1] + 4, "text-anchor": "end" }, name);
      }
      svg(canvas, "path", { d: `M${left} ${top}v${h}h${w}`, fill: "none", stroke: "currentColor", opacity: 0.35 });
    }
    word({ x: left + w / 2, y: height - 4, "font-size": 12, opacity: 1 }, x.label);
    word({ transform: `translate(11 ${top + h / 2}) rotate(-90)`, "font-size": 12, opacity: 1 }, y.label);
    const g = svg(canvas, "svg", { x: left, y: top, width: w, height: h, viewBox: `${left} ${top} ${w} ${h}`, style: "overflow:hidden" });
    const shows = ([a, b]) => a >= left && a <= left + w && b >= top && b <= top + h;
    return { g, to, shows, floor: clamp(to([1, 0])[1], top, top + h) };
  }

  // ---- The sphere
  function circle([x, y, z], angle) {
    const flat = Math.hypot(x, y), u = flat ? [-y / flat, x / flat, 0] : [1, 0, 0], v = [-z * u[1], z * u[0], x * u[1] - y * u[0]];
    return range(97).map((k) => [x, y, z].map((c, d) =>
      c * Math.cos(angle) + Math.sin(angle) * (u[d] * Math.cos((k * TAU) / 96) + v[d] * Math.sin((k * TAU) / 96))));
  }
  function sphere(canvas, panel, width, state) {
    const size = Math.min(width, panel.wide ? 420 : 360), middle = size / 2, radius = size * 0.42, [fx, fy, fz] = panel.facing;
    const [yaw, pitch] = (state.turn ??= [Math.atan2(fy, fx), Math.atan2(fz, Math.hypot(fx, fy))]);
    const to = ([x, y, z]) => {
      const out = x * Math.cos(yaw) + y * Math.sin(yaw), right = y * Math.cos(yaw) - x * Math.sin(yaw);
      return [middle + radius * right, middle - radius * (z * Math.cos(pitch) - out * Math.sin(pitch)), out * Math.cos(pitch) + z * Math.sin(pitch)];
    };
    set(canvas, { width: size, height: size });
    svg(canvas, "circle", { cx: middle, cy: middle, r: radius, fill: "currentColor", "fill-opacity": 0.035, stroke: "currentColor", "stroke-opacity": 0.4 });
    const meridians = range(6).map((k) => circle([Math.cos((k * TAU) / 12), Math.sin((k * TAU) / 12), 0], TAU / 4));
    for (const line of [...meridians, ...range(5).map((k) => circle([0, 0, 1], ((k + 1) * TAU) / 12))]) {
      curve(canvas, line.map(to), { fill: "none", stroke: "currentColor", opacity: 0.13 });
    }
    return { g: canvas, to, shows: (p) => p[2] >= 0, middle, radius };
  }

  function legend(parent, marks) {
    for (const mark of marks.filter((mark) => mark.label || mark.kind === "heatmap")) {
      const item = html(parent, "span");
      if (mark.kind === "heatmap") {
        const signed = mark.cells.some((value) => value < 0), ramp = `${signed ? `${colour(mark, 1)},` : ""}transparent,${colour(mark, 0)}`;
        item.append(`${mark.label ? `${mark.label}: ` : ""}${signed ? short(-mark.limit, 3) : 0}`);
        html(item, "i", { style: `width:60px;height:9px;outline:1px solid #8884;background:linear-gradient(90deg,${ramp})` });
        item.append(short(mark.limit, 3));
        continue;
      }
      const key = svg(item, "svg", { width: mark.shape ? 12 : 16, height: 12, "aria-hidden": true });
      if (mark.shape) symbol(key, mark.shape, 6, 6, 4, colour(mark, 0), 1);
      else if (mark.fill || ["bars", "caps"].includes(mark.kind)) svg(key, "rect", { x: 2, y: 1, width: 13, height: 10, rx: 2, fill: colour(mark, 0), opacity: 0.75 });
      else svg(key, "path", { ...stroke(mark, 0), d: "M0 6H16", "stroke-width": 2, opacity: 1 });
      item.append(mark.label);
    }
  }

  // A plot or a sphere. Its elements outlive the frames, so focus and rotation survive a slider move.
  function figure(box, kind) {
    const keys = html(box, "div", { class: "osr-legend" }), stage = html(box, "div", { class: "osr-stage", "data-lm-suppress-shortcuts": true });
    const canvas = svg(stage, "svg", { role: "img" }), tip = html(stage, "div", { class: "osr-tip", role: "status", hidden: "" });
    const hint = html(box, "div", { class: "osr-hint" }), state = {}, round = kind === "sphere";
    let panel, spots = [], picked = -1, ring, grip;
    function pick(index) {
      const spot = spots[(picked = index)];
      ring?.remove();
      tip.replaceChildren();
      tip.hidden = !spot;
      if (!spot) return;
      const [x, y] = spot.p;
      ring = svg(canvas, "circle", { cx: x, cy: y, r: 7, fill: "none", stroke: "currentColor", "stroke-width": 2 });
      if (spot.image) html(tip, "img", { src: spot.image, alt: spot.name ? "" : `Sample ${index + 1}` });
      tip.append(spot.name ?? "");
      tip.style.cssText = (x < stage.clientWidth / 2 ? `left:${x + 12}px;` : `right:${stage.clientWidth - x + 12}px;`)
        + (y < stage.clientHeight / 2 ? `top:${y}px` : `bottom:${stage.clientHeight - y}px`);
    }
    function cheapest(cost) {
      const costs = spots.map(({ p }) => cost(p)), best = costs.reduce((a, b) => Math.min(a, b), Infinity);
      return best < Infinity ? costs.indexOf(best) : -1;
    }
    function draw(next = panel) {
      panel = next;
      canvas.replaceChildren();
      keys.replaceChildren();
      canvas.setAttribute("aria-label", panel.title || panel.y?.label || kind);
      legend(keys, panel.marks);
      const view = { ...(round ? sphere : plot)(canvas, panel, Math.max(box.clientWidth, 160), state), spots: (spots = []) };
      for (const mark of panel.marks) MARKS[mark.kind](view.g, mark, view);
      const pickable = panel.marks.some((mark) => mark.images || mark.names);
      if (round || pickable) stage.tabIndex = 0;
      hint.textContent = round ? `Drag or use the arrow keys to rotate.${pickable ? " Tap a point or press Enter to see it." : ""}`
        : pickable ? "Hover, tap or use the arrow keys to see a sample." : "";
      pick(round ? -1 : picked);
    }
    function rotate(dx, dy) {
      state.turn = [state.turn[0] - dx, clamp(state.turn[1] + dy, -TAU / 4, TAU / 4)];
      draw();
    }
    function point(event) {
      const { left, top } = canvas.getBoundingClientRect();
      pick(cheapest(([x, y]) => {
        const distance = Math.hypot(left + x - event.clientX, top + y - event.clientY);
        return distance < 28 ? distance : Infinity;
      }));
    }
    if (round) canvas.style.pointerEvents = "none"; // a redraw must not remove the element under a finger
    stage.onpointerdown = (event) => {
      point(event);
      if (!round) return;
      grip = event;
      stage.setPointerCapture(event.pointerId);
    };
    stage.onpointermove = (event) => {
      if (!grip) return point(event);
      const dx = event.clientX - grip.clientX, dy = event.clientY - grip.clientY;
      if (Math.hypot(dx, dy) < 3) return;
      grip = event;
      rotate(dx / 130, dy / 130);
    };
    stage.onpointerup = stage.onpointercancel = () => (grip = null);
    stage.onpointerleave = (event) => event.pointerType === "mouse" && pick(-1);
    stage.onblur = () => pick(-1);
    stage.onkeydown = (event) => {
      const [dx, dy] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key] || [];
      if (event.key === "Escape") return pick(-1);
      if (event.altKey || event.shiftKey || (dx === undefined && event.key !== "Enter")) return;
      if (round && event.key !== "Enter") rotate(dx * 0.15, dy * 0.15);
      else if (event.key === "Enter" || !spots[picked]) pick((picked + 1) % (spots.length || 1));
      else {
        const [x0, y0] = spots[picked].p, next = cheapest(([x, y]) => {
          const ahead = (x - x0) * dx + (y - y0) * dy;
          return ahead > 0 ? ahead + 2 * Math.abs((x - x0) * dy + (y - y0) * dx) : Infinity;
        });
        if (next >= 0) pick(next);
      }
      event.preventDefault();
      event.stopPropagation(); // or the book turns the page
    };
    return draw;
  }

  // ---- Each kind of panel sets up its box and returns the function that draws a frame in it.
  function simple(box, attributes, fill) {
    const body = html(box, "div", attributes);
    return (panel) => {
      body.replaceChildren();
      fill(body, panel);
    };
  }
  const PANELS = {
    plot: figure,
    sphere: figure,
    text: (box) => simple(box, {}, (body, panel) => body.append(panel.text)),
    readout: (box) => simple(box, { class: "osr-values", "aria-live": "polite" }, (body, panel) => {
      for (const [name, value] of panel.values) {
        const tile = html(body, "div");
        html(tile, "span", {}, name);
        html(tile, "b", {}, value);
      }
    }),
    strip: (box) => simple(box, { class: "osr-pictures" }, (body, panel) => {
      body.style.minHeight = `${panel.size}px`;
      if (!panel.images.length) body.append("None");
      panel.images.forEach((src, i) => {
        const item = html(body, "div");
        html(item, "img", { src, alt: panel.captions[i] || `${panel.title} ${i + 1}`, style: `height:${panel.size}px` });
        item.append(panel.captions[i]);
      });
    }),
  };

  function mount(root) {
    const { controls, frames, pool } = JSON.parse(root.dataset.spec), unpacked = new Map();
    const child = (value) => (Array.isArray(value) ? unpack(value[0]) : value);
    function unpack(i) {
      const node = pool[i];
      if (typeof node === "string") return node;
      if (!unpacked.has(i)) {
        unpacked.set(i, Array.isArray(node) ? node.map(child) : Object.fromEntries(Object.entries(node).map(([k, v]) => [k, child(v)])));
      }
      return unpacked.get(i);
    }
    root.replaceChildren();
    const bar = html(root, "div", { class: "osr-controls" }), area = html(root, "div", { class: "osr-panels" });
    const at = controls.map((control) => control.start);
    let boxes = [], layout, width;
    bar.hidden = !controls.length;
    const updates = controls.map((control, c) => {
      const label = html(bar, "label"), toggle = control.kind === "toggle";
      html(label, "span", {}, control.label);
      const type = toggle ? { type: "checkbox" } : { type: "range", min: 0, max: control.shown.length - 1 };
      const input = html(label, "input", { ...type, "aria-label": control.label, "data-lm-suppress-shortcuts": true }), output = html(label, "output");
      input.oninput = () => {
        at[c] = toggle ? +input.checked : +input.value;
        draw();
      };
      return () => {
        output.textContent = toggle ? ["off", "on"][at[c]] : control.shown[at[c]];
        if (toggle) return (input.checked = !!at[c]);
        input.value = at[c];
        input.setAttribute("aria-valuetext", output.textContent);
      };
    });
    function draw() {
      updates.forEach((update) => update());
      root.dataset.at = at;
      const panels = unpack(frames[at.reduce((index, i, c) => index * controls[c].shown.length + i, 0)]);
      const classes = panels.map((panel) => `osr-panel osr-${panel.kind}${panel.wide ? " osr-wide" : ""}`);
      if (layout !== (layout = String(classes))) {
        area.replaceChildren();
        boxes = panels.map((panel, i) => {
          const box = html(area, "div", { class: classes[i] });
          return { title: html(box, "div", { class: "osr-title" }), draw: PANELS[panel.kind](box, panel.kind) };
        });
      }
      panels.forEach((panel, i) => {
        boxes[i].title.textContent = panel.title ?? "";
        boxes[i].draw(panel);
      });
    }
    root.follow = (positions) => {
      bar.hidden = true; // the kernel's widgets have taken over
      if (positions === root.dataset.at) return;
      positions.split(",").forEach((position, c) => (at[c] = +position));
      draw();
    };
    draw();
    width = root.clientWidth;
    new ResizeObserver(() => width !== (width = root.clientWidth) && requestAnimationFrame(draw)).observe(root);
  }

  for (const root of document.querySelectorAll(".osr-explorer[data-spec]")) {
    if (!root.follow) mount(root);
    if (!root.dataset.link || window.osrlibWatch) continue;
    const signals = document.getElementsByClassName("osr-signal"), explorers = document.getElementsByClassName("osr-explorer");
    window.osrlibWatch = setInterval(() => {
      for (const { dataset } of signals) for (const other of explorers) if (other.dataset.link === dataset.link) other.follow?.(dataset.at);
    }, 40);
  }
})();
