// The package's types. docs/embedding.md describes each member.

export type Scalar = string | number | boolean | null;

/** Keys of the experiment or of the view. */
export type Keys = Record<string, Scalar | Scalar[]>;

export interface Row {
  run: string;
  step: number;
  /** From 1, or null for the whole network. */
  layer: number | null;
  metric: string;
  value: number;
}

export interface LessonState {
  title: string;
  /** From 1. One past `steps` is the summary. */
  step: number;
  steps: number;
  /** The chosen answer, from 1. */
  prediction: number | null;
  done: boolean;
  /** Null until the step is done, and in homework. */
  correct: boolean | null;
}

export interface Difference {
  metric: string;
  layer: number | null;
  /** The means since the change settled. */
  changed: number;
  unchanged: number;
  /** These bound `changed - unchanged`. */
  low: number;
  high: number;
  /** Whether the screen claims it as an effect. */
  clear: boolean;
}

export interface NormScopeEvents {
  probe: CustomEvent<{ run: string; step: number; rows: Row[] }>;
  change: CustomEvent<{ link: string }>;
  /** The changes that `undo` can take back, the oldest first. Each number stands for one. */
  undoable: CustomEvent<{ changes: number[] }>;
  play: CustomEvent<null>;
  pause: CustomEvent<null>;
  finish: CustomEvent<null>;
  lesson: CustomEvent<LessonState | null>;
  error: CustomEvent<{ message: string }>;
}

export declare class NormScope extends HTMLElement {
  /** Resolves when the experiment is open and probed at step 0. Rejects with the reason if it cannot be. */
  readonly ready: Promise<void>;
  /** "cpu" or "gpu", once ready. */
  backend: string | undefined;
  /** The whole state, as the part of a link after `#`. Setting it opens that link. */
  link: string;
  play(): Promise<void>;
  pause(): Promise<void>;
  reset(): Promise<void>;
  /** Goes back to the moment before the last change. Rejects if there is none. */
  undo(): Promise<void>;
  /** Pauses, trains this many steps, then probes. */
  step(steps?: number): Promise<void>;
  /** Changes keys in every run. If one is refused, nothing changes. */
  set(keys: Keys): Promise<void>;
  /** Changes keys as a click does: an unchanged copy trains on beside the run. */
  compare(keys: Keys): Promise<void>;
  /** The run against its unchanged copy. Empty without a copy, and while it is too early to tell. */
  verdict(): Promise<Difference[]>;
  /** Copies the current run as it stands, and changes keys in the copy. */
  fork(keys?: Keys): Promise<void>;
  /** Opens files as if they were dropped. A refusal comes as an `error` event. */
  open(files: Iterable<File>): Promise<void>;
  /** Takes the next bytes of a record that the Python package writes, and shows it. */
  appendRecord(bytes: Uint8Array): Promise<void>;
  /** Everything recorded so far. */
  metrics(): Promise<Row[]>;
}

/** The element as a page finds it, with its events typed. */
export type NormScopeElement = {
  addEventListener<Type extends keyof NormScopeEvents>(
    type: Type,
    listener: (event: NormScopeEvents[Type]) => unknown,
    options?: boolean | AddEventListenerOptions,
  ): void;
} & NormScope;

declare global {
  interface HTMLElementTagNameMap {
    "norm-scope": NormScopeElement;
  }
}
