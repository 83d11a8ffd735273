// How a node looks in each state. Each has a shape as well as a colour.

export const STATES = ["succeeded", "failed", "blocked", "skipped", "running", "retrying", "waiting"];

// A look is a state, or one of these kinds of a state.
export const STATE_OF_LOOK = { reused: "succeeded", ready: "running", locked: "waiting" };

// A box of instances takes the first of these that one of them has.
export const LOOKS_BY_URGENCY = [
  "failed", "unknown", "running", "retrying", "ready", "locked", "blocked", "waiting", "succeeded", "reused", "skipped",
];

export const SHAPES = {
  succeeded: "M3.5 8.5l3 3 6-7",
  reused: "M1.5 8.5l3 3 6-7M8.5 11.5l6-7",
  failed: "M4 4l8 8M12 4l-8 8",
  blocked: "M8 3a5 5 0 100 10A5 5 0 008 3zM4.5 11.5l7-7",
  skipped: "M4 8h8",
  running: "M8 3a5 5 0 11-5 5",
  ready: "M8 3a5 5 0 100 10A5 5 0 008 3zM8 7a1 1 0 100 2 1 1 0 000-2z",
  retrying: "M12.5 10A5 5 0 1112 5M12.5 2.5V5.5h-3",
  waiting: "M8 5a3 3 0 100 6 3 3 0 000-6z",
  locked: "M3.5 7.5h9v6h-9zM5.5 7.5V5a2.5 2.5 0 015 0v2.5",
  unknown: "M5.5 5.5A2.5 2.5 0 118 8v1.5M8 12.5v.1",
  category: "M2 4.5a1 1 0 011-1h3l1.5 2H13a1 1 0 011 1V12a1 1 0 01-1 1H3a1 1 0 01-1-1z",
  callable: "M5 3.5v9l7.5-4.5z",
  broken: "M8 2.5l6 11H2zM8 7v2.5M8 11.5v.1",
  more: "M6.5 4.5L10 8l-3.5 3.5",
};
