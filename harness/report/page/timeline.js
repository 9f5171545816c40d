// The timeline's panel: zooming, panning and choosing, by pointer and by keyboard.

const LEGEND = [["running", "runs"], ["gil", "holds the GIL"], ["collection", "collection"],
                ["lock-wait", "waits for a lock"], ["gil-wait", "waits for the GIL"], ["wait", "other wait"],
                ["ready", "could run"], ["forced", "forced by gilstress"]];
const KEYS = "Click for the stack; drag to pan; Ctrl and the wheel zoom. " +
             "Keys: ← → events, ↑ ↓ threads, + − zoom, Home, End.";
const NARROWEST_VIEW = 12, WIDEST_CARD = 300, NARROWEST_CARD = 84;

class Timeline {
  // `lines` is the story. `onChoice` gets a position and a lane.
  constructor(model, lines, note, onChoice) {
    Object.assign(this, { model, onChoice, view: { start: model.storyStart, end: model.width } });
    this.cards = lines.filter(({ position }) => position >= 0).map((line) => ({
      position: line.position,
      lane: model.moment(line.position).lane,
      element: make(`button.pin${line.style}`, { title: line.action, click: () => this.choose(line.position) },
                    make("span.number", `${line.number}`), make("span.words", line.action)),
    }));
    this.canvas = make("canvas");
    this.overview = make("canvas.overview", { "aria-hidden": true });
    this.plot = make("div.plot", { tabindex: 0, role: "application", "aria-label": `Timeline. ${KEYS}` },
                     this.canvas, this.cards.map(({ element }) => element));
    const names = model.rows.map((lane) => make(lane.told ? "div.name.told" : "div.name",
      { title: lane.name, style: `height: ${lane.bottom - lane.top}px` }, make("span", lane.name)));
    this.scroller = make("div.lanes", { scroll: () => this.draw() }, make("div", names), this.plot);
    this.range = make("span.faint");
    const tool = (text, label, click) => make("button.tool", { click, title: label, "aria-label": label }, text);
    this.element = make("section.panel",
      make("div.row", make("h2", "Timeline, in the order of events"), this.range,
           tool("Story", "Show the story", () => this.show(model.storyStart, model.width)),
           tool("All", "Show all events", () => this.show(0, model.width)),
           tool("−", "Zoom out", () => this.zoom(2)), tool("+", "Zoom in", () => this.zoom(0.5))),
      note && make("p.faint", note),
      make("div.chart", this.overview, this.scroller),
      make("div.row.legend", LEGEND.map(([kind, text]) =>
        make("span", make(`i.${kind}`, { style: `background: var(--${kind})` }), text))),
      make("p.legend", KEYS));
    this.listen();
  }

  listen() {
    const offsetOf = (event) => this.view.start + event.offsetX / this.canvas.clientWidth * this.extent();
    let drag;
    this.canvas.onpointerdown = (event) => {
      drag = { x: event.clientX, start: this.view.start, moved: false };
      this.canvas.setPointerCapture(event.pointerId);
    };
    this.canvas.onpointermove = (event) => {
      if (drag && (drag.moved ||= Math.abs(event.clientX - drag.x) > 4))
        this.moveTo(drag.start + (drag.x - event.clientX) / this.canvas.clientWidth * this.extent());
    };
    this.canvas.onpointerup = (event) => {
      const lane = this.model.rows.find(({ bottom }) => bottom > event.offsetY + this.scroller.scrollTop);
      if (drag && !drag.moved && lane) this.choose(this.model.positionAt(offsetOf(event)), lane);
    };
    this.canvas.onlostpointercapture = () => { drag = undefined; };
    this.canvas.addEventListener("wheel", (event) => {
      if (event.ctrlKey || event.metaKey) this.zoom(Math.exp(event.deltaY / 200), offsetOf(event));
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
        this.moveTo(this.view.start + event.deltaX / this.canvas.clientWidth * this.extent());
      else return;
      event.preventDefault();
    }, { passive: false });
    this.overview.onpointerdown = this.overview.onpointermove = (event) => {
      if (event.buttons) this.moveTo(event.offsetX / this.overview.clientWidth * this.model.width - this.extent() / 2);
    };
    this.plot.onkeydown = (event) => this.press(event);
    new ResizeObserver(() => this.draw()).observe(this.scroller);
  }

  press(event) {
    const { model } = this;
    const { position, lane } = this.selection ?? { position: model.length - 1, lane: model.rows[0] };
    const neighbour = (step) => model.rows[model.rows.indexOf(lane) + step] ?? lane;
    const action = {
      ArrowLeft: () => this.choose(position - 1),
      ArrowRight: () => this.choose(position + 1),
      ArrowUp: () => this.choose(position, neighbour(-1)),
      ArrowDown: () => this.choose(position, neighbour(1)),
      Home: () => this.choose(0),
      End: () => this.choose(model.length - 1),
      "+": () => this.zoom(0.5),
      "=": () => this.zoom(0.5),
      "-": () => this.zoom(2),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    this.plot.focus({ preventScroll: true }); // a card that has the focus may go out of view
    action();
  }

  extent() {
    return this.view.end - this.view.start;
  }

  show(start, end) {
    const extent = Math.min(end - start, this.model.width);
    start = Math.max(0, Math.min(start, this.model.width - extent));
    this.view = { start, end: start + extent };
    this.draw();
  }

  moveTo(start) {
    this.show(start, start + this.extent());
  }

  // Without `around`, the chosen event keeps its place, or else the middle does.
  zoom(factor, around) {
    const { start, end } = this.view, chosen = this.selection && this.model.offset(this.selection.position);
    around ??= chosen >= start && chosen <= end ? chosen : (start + end) / 2;
    factor = Math.max(factor, Math.min(1, NARROWEST_VIEW * this.model.narrowest / this.extent()));
    this.show(around - (around - start) * factor, around + (end - around) * factor);
  }

  choose(position, lane) {
    position = Math.max(0, Math.min(position, this.model.length - 1));
    lane ??= this.model.moment(position).lane;
    this.selection = { position, lane };
    const { scroller, model, view } = this;
    scroller.scrollTop = Math.min(lane.top, Math.max(scroller.scrollTop, lane.bottom - scroller.clientHeight));
    if (model.offset(position + 1) <= view.start || model.offset(position) >= view.end)
      this.moveTo(model.offset(position) - this.extent() / 2);
    this.draw();
    this.onChoice(position, lane);
  }

  placeCards(painter) {
    this.cards.forEach(({ position, lane, element }, index) => {
      const next = this.cards.find((card, at) => at > index && card.lane === lane);
      const left = painter.x(position);
      const room = Math.min(next ? painter.x(next.position) : Infinity, painter.width) - left - 5;
      element.hidden = left < -WIDEST_CARD || left > painter.width;
      element.classList.toggle("small", room < NARROWEST_CARD);
      element.style.cssText = `left: ${left}px; top: ${lane.top + 5}px; max-width: ${Math.min(room, WIDEST_CARD)}px`;
    });
    const { position, lane } = this.selection ?? {};
    const chosen = this.cards.find((card) => card.position === position && card.lane === lane);
    markCurrent(this.cards.map(({ element }) => element), chosen?.element);
  }

  draw() {
    const { model, scroller } = this;
    if (!scroller.clientWidth) return;
    this.canvas.style.height = `${Math.min(model.height, scroller.clientHeight)}px`;
    const painter = new Painter(this.canvas, model, this.view, scroller.scrollTop);
    painter.lanes(this.selection);
    this.placeCards(painter);
    new Painter(this.overview, model, { start: 0, end: model.width }).overview(this.view);
    const ordinal = (position) => Math.min(position + 1, model.length).toLocaleString("en");
    this.range.textContent = `${ordinal(painter.first)} to ${ordinal(painter.last)} of ${count(model.length, "event")}`;
  }
}

