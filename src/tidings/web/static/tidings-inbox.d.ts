import type { ChannelName, Inbox, InboxState, Item, Tidings, TokenSource } from "./tidings-client.js";

type PlainText =
  | ChannelName
  | "title" | "untitled" | "unread" | "markRead" | "markUnread" | "markAllRead" | "delete" | "expand" | "more"
  | "loading" | "empty" | "emptyUnread" | "offline" | "signedOut" | "failed"
  | "preferences" | "channels" | "required";

export type Texts = Partial<Record<PlainText, string>> & {
  bell?: string | ((values: { count: number }) => string);
  arrived?: string | ((values: { title: string }) => string);
};

export class TidingsInbox extends HTMLElement {
  token: TokenSource | undefined;
  texts: Texts | undefined;
  /** Both are null until the element has started, and are replaced when an attribute changes. */
  readonly client: Tidings | null;
  readonly inbox: Inbox | null;
}

declare global {
  interface HTMLElementTagNameMap {
    "tidings-inbox": TidingsInbox;
  }

  interface GlobalEventHandlersEventMap {
    "tidings-change": CustomEvent<InboxState>;
    "tidings-notification": CustomEvent<Item>;
    /** `preventDefault()` keeps the link from being followed. */
    "tidings-open": CustomEvent<Item>;
  }
}
