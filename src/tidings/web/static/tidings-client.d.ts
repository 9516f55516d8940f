/** Ids are strings, and times are RFC 3339. */
export interface Item {
  id: string;
  title: string | null;
  body: string | null;
  /** The sender's own text. Pass it through `safeUrl` before linking to it. */
  url: string | null;
  data: Record<string, unknown>;
  topic: string | null;
  actor: string | null;
  category: string | null;
  read: boolean;
  created_at: string;
}

export interface Change {
  unread: number;
  all_read: boolean;
  read: string[];
  marked_unread: string[];
  deleted: string[];
}

export type StreamEvent =
  | { id: string; event: "notification"; data: Item }
  | { id: string; event: "state"; data: Change };

export interface Profile {
  name: string | null;
  email: string | null;
  phone: string | null;
  locale: string | null;
  timezone: string | null;
  quiet_hours: { start: string; end: string } | null;
}

export interface Me extends Profile {
  id: string;
  created_at: string;
  account: boolean;
  pending_email: string | null;
  pending_phone: string | null;
}

export type ChannelName = "inbox" | "push" | "email" | "sms" | "webhook" | "chat";

export interface Channel {
  name: ChannelName;
  enabled: boolean;
}

export interface Category {
  name: string;
  label: string | null;
  required: boolean;
  channels: Record<ChannelName, boolean>;
}

/** Null takes a choice back. */
export type Choices = Partial<Record<ChannelName, boolean | null>> | null;

export interface Preferences {
  channels?: Choices;
  categories?: Record<string, Choices>;
}

export interface Topic {
  id: string;
  name: string | null;
  subscribed: boolean;
  notify: boolean;
  muted: boolean;
}

export interface Subscription {
  topic: string;
  user: string;
  notify: boolean;
  muted: boolean;
}

/** A token, or the reply of `POST /v1/users/{user}/tokens`. Null means that nobody is signed in. */
export type Grant = string | { token: string | null; expires_at?: string | null } | null;

/** A function is asked again shortly before `expires_at`, and after a 401. */
export type TokenSource = Grant | (() => Grant | Promise<Grant>);

export type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";

export interface RequestOptions {
  query?: Record<string, string | number | boolean | null | undefined>;
  body?: object;
  signal?: AbortSignal;
}

/** A refusal. A request that got no answer rejects with the error of `fetch` instead. */
export class TidingsError extends Error {
  constructor(problem: { status: number; code: string; detail: string }, retryAfter?: number);
  status: number;
  code: string;
  /** The field that the message begins with. */
  field: string | null;
  /** Seconds, or 0. */
  retryAfter: number;
}

/** Rejects with a `TidingsError` unless the response is a success. */
export function checked(response: Response): Promise<Response>;

/** Gets tokens from a URL of your site, which answers a GET with a `Grant` as JSON, or with 401. */
export function tokenFrom(url: string): () => Promise<Grant>;

/** The URL in full if it is http or https, and otherwise null. */
export function safeUrl(text: string | null | undefined, base?: string): string | null;

/** Paths are those under `/v1/me`, such as "/devices". */
export class Tidings {
  /** `server` defaults to the origin that served this module. */
  constructor(options: { token: TokenSource; server?: string | null });
  token(): Promise<string>;
  fetch(method: Method, path: string, options?: RequestOptions): Promise<Response>;
  request<T = unknown>(method: Method, path: string, options?: RequestOptions): Promise<T>;
  /** Every item of a list, through all its pages. */
  all<T = unknown>(path: string): Promise<T[]>;
  me(): Promise<Me>;
  saveMe(changes: Partial<Profile>): Promise<Me>;
  channels(): Promise<Channel[]>;
  categories(): Promise<Category[]>;
  savePreferences(changes: Preferences): Promise<Required<Preferences>>;
  topics(): Promise<Topic[]>;
  subscribe(topic: string, how?: { notify?: boolean; muted?: boolean }): Promise<Subscription>;
  unsubscribe(topic: string): Promise<void>;
  /** The events of one connection. `Inbox` reconnects. */
  events(after?: string, signal?: AbortSignal): AsyncGenerator<StreamEvent, void>;
}

/** Each change makes a new one, in which an item that did not change is the same object. */
export interface InboxState {
  readonly status: "stopped" | "connecting" | "live" | "paused" | "offline" | "signed-out";
  /** Newest first. */
  readonly items: readonly Item[];
  /** In the whole inbox, and not only in `items`. */
  readonly unread: number;
  readonly loaded: boolean;
  /** Whether `loadMore` has another page. */
  readonly more: boolean;
  readonly unreadOnly: boolean;
  /** Why it is offline or signed out. */
  readonly error: Error | null;
}

export interface InboxOptions {
  /** Default 20. */
  pageSize?: number;
  /** Stay connected while the tab is hidden. */
  background?: boolean;
  onNotification?: (item: Item) => void;
}

/** A list that keeps itself up to date, from `start` until `stop`. */
export class Inbox {
  constructor(client: Tidings, options?: InboxOptions);
  readonly state: InboxState;
  /** Returns the function that unsubscribes. */
  subscribe: (listener: (state: InboxState) => void) => () => void;
  /** Connects now, and goes on from where it was. */
  start(): void;
  stop(): void;
  /** Starts again from the first page. */
  reload(filter?: { unreadOnly?: boolean }): void;
  loadMore(): Promise<void>;
  markRead: (id: string) => Promise<void>;
  markUnread: (id: string) => Promise<void>;
  markAllRead: () => Promise<void>;
  delete: (id: string) => Promise<void>;
}
