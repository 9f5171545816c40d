// A timeline as html.c writes it, made ready for drawing. analysis/timeline.h says what its parts mean.

const FIELDS = 6;
const LANE_HEIGHT = 42, STORY_LANE_HEIGHT = 102;
const LONG_TURN = 12, SHORTEST_STORY = 70; // in events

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
      const until = end < this.length ? end : Infinity;
      this.lanes[lane][track].push({ kind, text: data.texts[text], stack, start, end: until });
    }
    this.layOutLanes();
    this.layOutAxis();
  }

  // The story's threads come first.
  layOutLanes() {
    const byName = new Intl.Collator("en", { numeric: true });
    const others = this.lanes.filter((lane) => !lane.told).sort((a, b) => byName.compare(a.name, b.name));
    this.rows = [...this.lanes.filter((lane) => lane.told), ...others];
    this.height = 0;
    for (const lane of this.rows) {
      lane.top = this.height;
      lane.bottom = this.height += lane.told ? STORY_LANE_HEIGHT : LANE_HEIGHT;
    }
  }

  // An event is 1 wide, but what matters is where threads change places. So a long turn of one thread is
  // squeezed, and each of the story's lines gets a column that is wide enough to read it in.
  layOutAxis() {
    const { moments } = this.data, widths = new Float64Array(this.length), pins = new Set(this.pins);
    for (let start = 0, end = 1; start < this.length; start = end++) {
      while (end < this.length && moments[end * FIELDS + 1] === moments[start * FIELDS + 1] && !pins.has(end)) end++;
      const events = end - start;
      widths.fill(events <= LONG_TURN ? 1 : LONG_TURN * (1 + Math.log10(events / LONG_TURN)) / events, start, end);
    }
    const first = this.pins[0] ?? this.length;
    const story = widths.subarray(first).reduce((sum, width) => sum + width, 0);
    const column = Math.max(LONG_TURN, 1.2 * story / Math.max(2, this.pins.length));
    for (const pin of pins) widths[pin] = column;
    this.offsets = new Float64Array(this.length + 1);
    widths.forEach((width, position) => { this.offsets[position + 1] = this.offsets[position] + width; });
    this.narrowest = widths.reduce((least, width) => Math.min(least, width), 1);
    this.width = this.offsets[this.length] + column * (this.pins.length ? 0.6 : 0.1);
    this.storyStart = Math.max(0, Math.min(this.offsets[first] - column * 0.6, this.width - SHORTEST_STORY));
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

  // From a position to the axis, and back.
  offset(position) {
    return position > this.length ? Infinity : this.offsets[position];
  }

  positionAt(offset) {
    return firstWhere(this.offsets, (start) => start > offset) - 1;
  }

  spanAt(spans, position) {
    const span = spans[firstWhere(spans, ({ end }) => end > position)];
    return span?.start <= position ? span : undefined;
  }
}

