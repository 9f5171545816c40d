// Draws the lanes and the overview. However many events are in view, it fills a pixel of a track once.

const BAR = { above: 36, height: 19 }, GIL_BAR = { above: 16, height: 11 }; // from a lane's bottom
const PALE_KINDS = ["ready", "wait", "gil-wait"];

// `view` is the part of the axis to show. `top` is how far the lanes are scrolled.
class Painter {
  constructor(canvas, model, view, top = 0) {
    const style = getComputedStyle(canvas), colours = new Map();
    Object.assign(this, { model, view, top, width: canvas.clientWidth, height: canvas.clientHeight });
    canvas.width = this.width * devicePixelRatio;
    canvas.height = this.height * devicePixelRatio;
    this.scale = this.width / (view.end - view.start);
    this.first = model.positionAt(view.start);
    this.last = model.positionAt(view.end);
    this.pen = canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.translate(0, -top);
    this.pen.textBaseline = "middle";
    this.use = (name) => {
      if (!colours.has(name)) colours.set(name, style.getPropertyValue(`--${name}`));
      this.pen.fillStyle = this.pen.strokeStyle = colours.get(name);
    };
  }

  x(position) {
    return (this.model.offset(position) - this.view.start) * this.scale;
  }

  label(text, left, right, middle) {
    const fitting = Math.floor(text.length * (right - left - 12) / this.pen.measureText(text).width);
    if (fitting >= text.length) this.pen.fillText(text, left + 5, middle);
    else if (fitting > 8) this.pen.fillText(`${text.slice(0, fitting - 2)}…`, left + 5, middle);
  }

  spans(spans, top, height) {
    let filled = -1;
    for (let at = firstWhere(spans, ({ end }) => end > this.first); spans[at]?.start <= this.last; at++) {
      const { kind, text, start, end } = spans[at];
      const right = Math.min(this.width, Math.round(this.x(end)));
      if (right <= filled) continue;
      const left = Math.max(0, filled, Math.round(this.x(start)));
      filled = Math.max(right, left + 1);
      this.use(kind);
      this.pen.fillRect(left, top, filled - left, height);
      if (right - left < 30 || height < GIL_BAR.height) continue;
      if (kind === "gil") this.pen.fillStyle = "#2b1f00";
      else this.use(PALE_KINDS.includes(kind) ? "ink" : "on-colour");
      this.pen.font = `${kind === "gil" ? "bold 9px" : "11px"} system-ui, sans-serif`;
      this.label(kind === "gil" ? "GIL" : text, left, right, top + height / 2 + 0.5);
    }
  }

  // Calls `draw` for the positions in view, but for none within `gap` pixels of the one before.
  marks(positions, gap, draw) {
    let previous = -Infinity;
    for (let at = firstWhere(positions, (position) => position >= this.first); positions[at] <= this.last; at++) {
      const x = this.x(positions[at]);
      if (x - previous >= gap) draw(previous = x);
    }
  }

  shape(...points) {
    this.pen.beginPath();
    for (const [x, y] of points) this.pen.lineTo(x, y);
    this.pen.closePath();
    this.pen.fill();
  }

  diamond(x, y, size) {
    for (const [colour, reach] of [["panel", size + 2], ["forced", size]]) {
      this.use(colour);
      this.shape([x - reach, y], [x, y - reach], [x + reach, y], [x, y + reach]);
    }
  }

  lane(lane) {
    const top = lane.bottom - BAR.above;
    this.use("line");
    this.pen.fillRect(0, lane.bottom - 1, this.width, 1);
    this.spans(lane.states, top, BAR.height);
    this.spans(lane.collection, top, BAR.height);
    this.spans(lane.gil, lane.bottom - GIL_BAR.above, GIL_BAR.height);
    this.use("faint");
    if (this.last - this.first < 4 * this.width)
      this.marks(lane.moments, 4, (x) => this.pen.fillRect(Math.round(x), top - 3, 1, 3));
    this.marks(lane.forced, 4, (x) => this.diamond(x, top, 6));
  }

  // A stem from each of the story's cards down to its bar.
  stems() {
    this.use("faint");
    for (const position of this.model.pins) {
      const { lane } = this.model.moment(position);
      this.pen.fillRect(Math.round(this.x(position)) + 12, lane.top + 20, 1, lane.bottom - BAR.above - lane.top - 20);
    }
  }

  // Where the steps of a long run are left out, between the story's early lines and the rest.
  gap() {
    const x = this.x(this.model.data.first_position);
    this.use("faint");
    for (let y = 0; y < this.height; y += 8) this.pen.fillRect(x - 1, this.top + y, 2, 4);
  }

  // A frame around the stretch in which a thread is preempted, and an arrow from the first access to the second.
  race({ lane, start, end, from, to }) {
    const { pen, model } = this, middle = (number) => model.lanes[number].bottom - BAR.above + BAR.height / 2;
    const left = this.x(start), top = middle(lane) - BAR.height / 2 - 4;
    const [x0, y0, x1, y1] = [this.x(from[1]), middle(from[0]), this.x(to[1]), middle(to[0])];
    this.use("race");
    pen.lineWidth = 2;
    pen.strokeRect(left, top, Math.max(2, this.x(end) - left), BAR.height + 8);
    pen.beginPath();
    pen.moveTo(x0, y0);
    pen.lineTo(x1, y1);
    pen.stroke();
    pen.lineWidth = 1;
    const angle = Math.atan2(y1 - y0, x1 - x0);
    this.shape([x1, y1], ...[-0.45, 0.45].map((turn) => [x1 - 13 * Math.cos(angle + turn), y1 - 13 * Math.sin(angle + turn)]));
  }

  cursor({ position, lane }) {
    const left = this.x(position), width = Math.max(2, this.x(position + 1) - left);
    this.use("running");
    this.pen.globalAlpha = 0.09;
    this.pen.fillRect(left, this.top, width, this.height);
    this.pen.globalAlpha = 1;
    this.use("ink");
    this.pen.strokeRect(left, lane.bottom - BAR.above - 0.5, width, BAR.height + 1);
  }

  lanes(selection) {
    for (const lane of this.model.rows)
      if (lane.bottom > this.top && lane.top < this.top + this.height) this.lane(lane);
    this.stems();
    if (this.model.data.first_step) this.gap();
    if (this.model.data.race) this.race(this.model.data.race);
    if (selection) this.cursor(selection);
  }

  // The whole run in a few pixels, with a frame around the part in `shown`.
  overview(shown) {
    const rows = this.model.rows.slice(0, this.height - 4), height = (this.height - 4) / rows.length;
    rows.forEach((lane, row) => {
      for (const spans of [lane.states, lane.collection]) this.spans(spans, 2 + row * height, Math.min(height, 9));
    });
    for (const lane of rows) this.marks(lane.forced, 4, (x) => this.diamond(x, this.height / 2, 3));
    const left = shown.start * this.scale, width = Math.max(3, (shown.end - shown.start) * this.scale);
    this.use("panel");
    this.pen.globalAlpha = 0.4;
    this.pen.fillRect(0, 0, left, this.height);
    this.pen.fillRect(left + width, 0, this.width, this.height);
    this.pen.globalAlpha = 1;
    this.use("ink");
    this.pen.strokeRect(left + 0.5, 0.5, width - 1, this.height - 1);
  }
}

