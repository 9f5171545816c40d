// A timeline as html.c writes it, made ready for drawing. analysis/timeline.h says what its parts mean.

const FIELDS = 6;
const LANE_HEIGHT = 42, STORY_LANE_HEIGHT = 102;

// The index of the first item for which `test` holds. It must hold for all later ones.
function firstWhere(items, test) {
  let low = 0, high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

class Model {
  constructor(data) {
    this.data = data;
    this.length = data.moments.length / FIELDS;
    this.lanes = data.lanes.map((name) => ({ name, states: [], gil: [], collection: [], moments: [], forced: [] }));
    this.pins = []; // the positions of the story's lines
    for (let position = 0; position < this.length; position++) {
      const { kind, lane } = this.moment(position);
      lane.moments.push(position);
      if (kind === "forced") lane.forced.push(position);
      if (kind === "story") {
        this.pins.push(position);
        lane.told = true;
      }
    }
    for (let at = 0; at < data.spans.length; at += FIELDS) {
      const [number, lane, text, stack, start, end] = data.spans.slice(at, at + FIELDS);
      const kind = data.span_kinds[number];
      const track = kind === "gil" || kind === "collection" ? kind : "states";
      // What still lasts at the failure is drawn on to the edge.
      this.lanes[lane][track].push({ kind, text: data.texts[text], stack, start, end: end < this.length ? end : Infinity });
    }
    this.layOut();
  }

  // The story's threads come first. Each of its lines is a wide column, so that it can be read at first sight.
  layOut() {
    this.rows = [...this.lanes.filter((lane) => lane.told), ...this.lanes.filter((lane) => !lane.told)];
    this.height = 0;
    for (const lane of this.rows) {
      lane.top = this.height;
      lane.bottom = this.height += lane.told ? STORY_LANE_HEIGHT : LANE_HEIGHT;
    }
    const first = this.pins[0] ?? Math.max(0, this.length - 200);
    this.pinWidth = Math.max(4, 2 * (this.length - first) / Math.max(2, this.pins.length));
    this.width = this.offset(this.length) + this.pinWidth * 0.6;
    this.storyStart = Math.max(0, this.offset(first) - this.pinWidth * 0.6);
  }

  moment(position) {
    const { moments, moment_kinds, texts } = this.data, at = position * FIELDS;
    return { kind: moment_kinds[moments[at]], lane: this.lanes[moments[at + 1]], text: texts[moments[at + 2]],
             stack: moments[at + 3], step: moments[at + 4], microseconds: moments[at + 5] };
  }

  stack(index) {
    const [python, native] = this.data.stacks[index].map((numbers) => numbers.map((at) => this.data.frames[at]));
    return { python, native };
  }

  // Whether the story's line at this position tells of a forced event.
  isForced(position) {
    const before = position > 0 && this.moment(position - 1);
    return before && before.kind === "forced" && before.lane === this.moment(position).lane;
  }

  // From a position to the axis, on which an ordinary moment is 1 wide; and back.
  offset(position) {
    return position + this.pinWidth * firstWhere(this.pins, (pin) => pin >= position);
  }

  positionAt(offset) {
    const passed = firstWhere(this.pins, (pin) => this.offset(pin + 1) > offset);
    return Math.min(Math.floor(offset - passed * this.pinWidth), this.pins[passed] ?? Infinity);
  }

  spanAt(spans, position) {
    const span = spans[firstWhere(spans, ({ end }) => end > position)];
    return span?.start <= position ? span : undefined;
  }
}

