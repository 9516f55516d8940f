// A recipient's side of the API, with no page of its own. The types are in tidings-client.d.ts.

const SILENCE_MS = 70_000;
const LONGEST_WAIT_MS = 30_000;
const MOST_ITEMS = 1000;
const NOTHING = { items: [], unread: 0, more: false, loaded: false, error: null };

export class TidingsError extends Error {
  name = "TidingsError";

  constructor({ status, code, detail }, retryAfter = 0) {
    super(detail);
    Object.assign(this, { status, code, retryAfter, field: /^`([\w.]+)`/.exec(detail)?.[1] ?? null });
  }
}

export async function checked(response) {
  if (response.ok) return response;
  const { status, headers } = response;
  const problem = headers.get("content-type") === "application/problem+json" ? await response.json() : {};
  const detail = `The server answered ${status}.`;
  throw new TidingsError({ code: "http", detail, ...problem, status }, Number(headers.get("retry-after")) || 0);
}

export const tokenFrom = (url) => async () => (await checked(await fetch(url, { cache: "no-store" }))).json();

export function safeUrl(text, base) {
  try {
    const url = new URL(text, base);
    return text && /^https?:$/.test(url.protocol) ? url.href : null;
  } catch {
    return null;
  }
}

export class Tidings {
  #server;
  #source;
  #token;
  #renewAt = 0;
  #renewal;

  constructor({ server, token }) {
    this.#server = (server || new URL(import.meta.url).origin).replace(/\/$/, "");
    this.#source = token;
  }

  async token() {
    if (Date.now() >= this.#renewAt) await (this.#renewal ??= this.#renew().finally(() => (this.#renewal = null)));
    return this.#token;
  }

  async #renew() {
    const grant = await (typeof this.#source === "function" ? this.#source() : this.#source);
    const { token, expires_at } = typeof grant === "string" ? { token: grant } : (grant ?? {});
    if (!token) throw new TidingsError({ status: 401, code: "unauthorized", detail: "There is no user token." });
    // Where this clock is ahead of the server's, the first 401 renews it.
    const left = Date.parse(expires_at) - Date.now();
    this.#token = token;
    this.#renewAt = left > 0 ? Date.now() + left * 0.9 : Infinity;
  }

  async fetch(method, path, { query = {}, body, signal } = {}) {
    const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
    const send = (token) =>
      fetch(`${this.#server}/v1/me${path}${String(search) && "?"}${search}`, {
        method,
        signal,
        // So that a read is stored even though its link leaves the page.
        keepalive: path.endsWith("/read"),
        headers: { authorization: `Bearer ${token}`, ...(body && { "content-type": "application/json" }) },
        body: body && JSON.stringify(body),
      });
    const token = await this.token();
    const response = await send(token);
    if (response.status !== 401) return checked(response);
    if (token === this.#token) this.#renewAt = 0;
    const renewed = await this.token();
    return checked(renewed === token ? response : await send(renewed));
  }

  async request(method, path, options) {
    const response = await this.fetch(method, path, options);
    return response.status === 204 ? undefined : response.json();
  }

  async all(path) {
    const items = [];
    let cursor;
    do {
      const page = await this.request("GET", path, { query: { limit: 1000, cursor } });
      items.push(...page.items);
      cursor = page.next;
    } while (cursor);
    return items;
  }

  me = () => this.request("GET", "");
  saveMe = (body) => this.request("PUT", "", { body });
  channels = () => this.all("/channels");
  categories = () => this.all("/categories");
  savePreferences = (body) => this.request("PUT", "/preferences", { body });
  topics = () => this.all("/topics");
  subscribe = (topic, body = {}) => this.request("PUT", `/subscriptions/${encodeURIComponent(topic)}`, { body });
  unsubscribe = (topic) => this.request("DELETE", `/subscriptions/${encodeURIComponent(topic)}`);

  // EventSource can send no token, and shows neither a 401 nor the comments that prove a connection alive.
  async *events(after, signal) {
    const connection = new AbortController();
    const close = () => connection.abort();
    let watchdog = setTimeout(close, SILENCE_MS);
    signal?.addEventListener("abort", close);
    try {
      signal?.throwIfAborted();
      const options = { query: { last_event_id: after }, signal: connection.signal };
      const reader = (await this.fetch("GET", "/stream", options)).body.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
        clearTimeout(watchdog);
        watchdog = setTimeout(close, SILENCE_MS);
        const blocks = (rest + chunk.value).split("\n\n");
        rest = blocks.pop();
        for (const block of blocks) {
          const { id, event, data } = Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/s)));
          if (data) yield { id, event, data: JSON.parse(data) };
        }
      }
    } finally {
      clearTimeout(watchdog);
      signal?.removeEventListener("abort", close);
      close();
    }
  }
}

function changed(items, { all_read, read = [], marked_unread = [], deleted = [] }) {
  return items.flatMap((item) => {
    const isRead = !marked_unread.includes(item.id) && (item.read || all_read || read.includes(item.id));
    return deleted.includes(item.id) ? [] : isRead === item.read ? item : { ...item, read: isRead };
  });
}

const countUnread = (items) => items.filter((item) => !item.read).length;

export class Inbox {
  state = { ...NOTHING, status: "stopped", unreadOnly: false };
  #client;
  #options;
  #listeners = new Set();
  // For each request in flight, the changes that the stream has brought since it left.
  #overtaking = new Set();
  #running;
  #connection;
  // The list's user, its place in the stream and its next page. Loading afresh replaces it.
  #list;

  constructor(client, options = {}) {
    this.#client = client;
    this.#options = { pageSize: 20, ...options };
  }

  subscribe = (listener) => {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  };

  start() {
    this.#running?.abort();
    const { signal } = (this.#running = new AbortController());
    addEventListener("online", this.#connect, { signal });
    if (!this.#options.background) addEventListener("visibilitychange", this.#connect, { signal });
    this.#connect();
  }

  stop() {
    this.#running?.abort();
    this.#connection?.abort();
    this.#set({ status: "stopped" });
  }

  reload({ unreadOnly = this.state.unreadOnly } = {}) {
    this.#list = null;
    this.#set({ ...NOTHING, unread: this.state.unread, unreadOnly });
    this.start();
  }

  async loadMore() {
    const list = this.#list;
    const cursor = list?.next;
    if (!cursor) return;
    const [page, changes] = await this.#racing(this.#page(cursor));
    if (list !== this.#list || list.next !== cursor) return;
    list.next = page.next;
    this.#set({ items: [...this.state.items, ...changes.reduce(changed, page.items)], more: !!page.next });
  }

  markRead = (id) => this.#change("POST", `/${id}/read`, "read", [id]);
  markUnread = (id) => this.#change("POST", `/${id}/unread`, "marked_unread", [id]);
  markAllRead = () => this.#change("POST", "/read-all", "read", this.state.items.map((item) => item.id));
  delete = (id) => this.#change("DELETE", `/${id}`, "deleted", [id]);

  // The stream tells of it too. This shows it sooner, unless the stream has said something later.
  async #change(method, path, kind, ids) {
    const [, changes] = await this.#racing(this.#client.request(method, `/inbox${path}`));
    const items = [{ [kind]: ids }, ...changes].reduce(changed, this.state.items);
    this.#set({ items, unread: Math.max(0, this.state.unread + countUnread(items) - countUnread(this.state.items)) });
  }

  async #racing(request) {
    const changes = [];
    this.#overtaking.add(changes);
    return [await request.finally(() => this.#overtaking.delete(changes)), changes];
  }

  #page(cursor, signal) {
    const query = { limit: this.#options.pageSize, unread: this.state.unreadOnly, cursor };
    return this.#client.request("GET", "/inbox", { query, signal });
  }

  // Over HTTP/1.1 a browser has six connections for all its tabs, so a hidden one gives its own back.
  #connect = async () => {
    this.#connection?.abort();
    if (globalThis.document?.hidden && !this.#options.background) return this.#set({ status: "paused" });
    const { signal } = (this.#connection = new AbortController());
    this.#set({ status: "connecting" });
    for (let failures = 0; !signal.aborted; ) {
      let wait = 0;
      try {
        await this.#follow(signal, () => (failures = 0));
      } catch (error) {
        if (signal.aborted) return;
        if (error.status === 401) {
          this.#list = null;
          return this.#set({ ...NOTHING, status: "signed-out", error });
        }
        this.#set({ status: "offline", error });
        wait = (error.retryAfter ?? 0) * 1000;
      }
      wait += Math.min(LONGEST_WAIT_MS, 1000 * 2 ** failures++) * (0.25 + Math.random() * 0.75);
      await new Promise((resolve) => setTimeout(resolve, wait));
    }
  };

  async #follow(signal, onLive) {
    const list = this.#list ?? (await this.#load(signal));
    let isChecked = false;
    for await (const { id, event, data } of this.#client.events(list.position, signal)) {
      const isOthers = !isChecked && (await this.#user(list)) !== list.user;
      signal.throwIfAborted();
      if (isOthers || (event === "notification" && this.state.items.length >= MOST_ITEMS)) return this.reload();
      isChecked = true;
      onLive();
      list.position = id;
      this.#apply(event, data);
    }
  }

  async #load(signal) {
    const list = {};
    const [user, page] = await Promise.all([this.#user(list), this.#page(null, signal)]);
    signal.throwIfAborted();
    this.#list = Object.assign(list, { user, position: page.last_event_id, next: page.next });
    this.#set({ items: page.items, unread: page.unread, more: !!page.next, loaded: true });
    return list;
  }

  // A new token may be somebody else's, who has signed in to the site in another tab.
  async #user(list) {
    const token = await this.#client.token();
    if (token === list.token) return list.user;
    const { id, created_at } = await this.#client.me();
    list.token = token;
    return `${created_at} ${id}`;
  }

  #apply(event, data) {
    const { items, unread } = this.state;
    const live = { status: "live", error: null };
    if (event === "state") {
      for (const changes of this.#overtaking) changes.push(data);
      this.#set({ ...live, items: changed(items, data), unread: data.unread });
    } else if (event === "notification") {
      this.#set({ ...live, items: [data, ...items.filter((item) => item.id !== data.id)], unread: unread + !data.read });
      this.#options.onNotification?.(data);
    }
  }

  #set(changes) {
    this.state = { ...this.state, ...changes };
    for (const listener of this.#listeners) listener(this.state);
  }
}
