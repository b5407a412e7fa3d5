// The state of the page, and what passes between it and the server in `src/explore`.

/** Stretches of text, each in one face. */
type Label = [string, { is_italic: boolean; level: "base" | "subscript" | "superscript" }][];

/** `from` and `to` are the middles of the first and the last cell. */
interface Stretch {
  from: number;
  to: number;
  points: number;
}

interface Side extends Stretch {
  input: string;
}

interface Plane {
  sides: [Side, Side];
  column: string;
  log: boolean | null;
  samples: number | null;
}

interface View {
  study: string | null;
  text: string | null;
  values: Record<string, number>;
  map: Plane | null;
}

/** A trajectory, with the view that it was chosen in. */
interface Pin {
  values: Record<string, number>;
  map: Plane | null;
  cell: [number, number] | null;
  number: number;
  /** The position of its colour. */
  slot: number;
  is_kept: boolean;
}

interface State {
  is_gallery: boolean;
  study: string | null;
  /** The last sound text, if the study has been edited. */
  text: string | null;
  /** The editor's text, while that is not yet known to be sound. */
  draft: string | null;
  /** The checksum of the file's text that any edit began from. `null` is the text at the start. */
  base: number | null;
  values: Record<string, number>;
  /** `null` leaves these two to the study. */
  shows_map: boolean | null;
  plane: Plane | null;
  pins: Pin[];
}

/** Changes the state. The steps of one `gesture` make one entry in the history. */
type Change = (changes: Partial<State>, gesture?: string) => void;

interface Input {
  key: string;
  name: string;
  side: Side;
  is_log: boolean;
  is_swept: boolean;
  value: number | null;
  listed: number[] | null;
  can_vary: boolean;
}

interface Outline {
  kind: "outline";
  name: string;
  question: string;
  original: string;
  source: string;
  file: string | null;
  /** What that file holds now. `original` is what it held at the start. */
  saved: string | null;
  /** Of the text that this outline is of, and of those two. */
  checksums: { text: number; original: number; saved: number | null };
  /** The keys of the random inputs, and `null` for each noise. */
  draws: (string | null)[];
  inputs: Input[];
  columns: string[];
  plane: [string, string] | null;
  opens_on_map: boolean;
  can_map: boolean;
  samples: number | null;
  /** In one cell of a map: the rows of a table, times those that Sobol indices need. */
  trajectories_per_sample: number;
  trajectories: number;
}

type Style = "solid" | "dashed" | "swatch" | { filled: string } | { open: string };

interface Legend {
  title: Label;
  axes: [Label, Label];
  /** `label` is `name` with any offset of the ticks. */
  bar: {
    name: Label;
    label: Label;
    colors: string[];
    ticks: Tick[];
    beyond: [boolean, boolean];
    ends: number[];
  } | null;
  basins: Label[];
  empty: Label;
  keys: { label: Label; style: Style; color: string }[];
  layers: { style: Style; color: string; points: [number | null, number | null][] }[];
  notes: Label[];
}

interface Tick {
  /** From 0 at the left or the bottom to 1. */
  at: number;
  label: Label | string;
}

interface CellsMessage {
  kind: "cells";
  sides: [Stretch, Stretch];
  are_columns: boolean;
  first: number;
}

interface MapMessage extends Omit<CellsMessage, "kind"> {
  kind: "map";
  is_preview: boolean;
  legend: Legend;
}

interface FiguresMessage {
  kind: "figures";
  figures: { name: string; bytes: number }[];
  is_preview: boolean;
}

interface Trust {
  kind: "trust";
  verdict: "agrees" | "disagrees" | "unchecked";
  precision: string;
  trajectories: number;
  status: Record<string, number>;
  /** The first has the facts, each after its label. The others begin with their headers. */
  tables: string[][][];
  warnings: string[];
  precision_note?: string | null;
}

interface PathMessage {
  kind: "path";
  results: [string, number | string | null][];
  names: [string, Label][];
  coordinates: number;
  rows: number;
  rods: [number, number][];
  is_discrete: boolean;
  caution: string | null;
}

interface Gallery {
  kind: "gallery";
  own: string | null;
  studies: { name: string; question: string }[];
}

interface Place {
  source: string;
  line: number;
  column: number;
  length: number;
}

type Message =
  | Outline
  | Gallery
  | MapMessage
  | CellsMessage
  | FiguresMessage
  | Trust
  | PathMessage
  | { kind: "progress"; share: number }
  | { kind: "piece" }
  | { kind: "file"; name: string }
  | { kind: "saved"; checksum: number }
  | { kind: "end" }
  | { kind: "error"; message: string; place: Place | null };

type Listener = (message: Message, payload: ArrayBuffer) => void;
