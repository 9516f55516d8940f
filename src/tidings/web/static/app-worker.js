// The app's service worker. It shows pushes and reports them, and never stands between a page and the network.

import { keepSubscribed } from "./app-push.js";
import { post } from "./app-session.js";
import { Tidings, safeUrl } from "./tidings-client.js";

const report = (delivery, event) => post("/v1/receipts", { delivery, event });

async function asUser(action) {
  const grant = await post("token");
  if (grant.token) await action(new Tidings({ token: grant }), grant.user);
}

// Browsers end a subscription whose pushes show nothing, so a silent one is shown too, without a sound.
function show({ id, title, body, url, image, tag, silent, delivery }) {
  return registration.showNotification(title || "New notification", {
    body: body ?? "",
    icon: "/static/app-192.png",
    badge: "/static/app-badge.png",
    image: safeUrl(image) ?? undefined,
    // A repeat of a delivery replaces the first, unheard.
    tag: tag ?? (silent ? "silent" : id),
    renotify: Boolean(tag) && !silent,
    silent: silent || undefined,
    data: { id, url, delivery },
  });
}

async function open(url) {
  if (url) return clients.openWindow(url);
  const windows = await clients.matchAll({ type: "window", includeUncontrolled: true });
  const own = windows.find((window) => window.url.startsWith(registration.scope));
  own?.postMessage("#inbox");
  return own ? own.focus() : clients.openWindow(registration.scope);
}

addEventListener("install", () => skipWaiting());

addEventListener("push", (event) => {
  const push = event.data.json();
  const count = Number.isInteger(push.badge) && navigator.setAppBadge?.(push.badge);
  event.waitUntil(show(push).then(() => Promise.allSettled([report(push.delivery, "delivered"), count])));
});

addEventListener("notificationclick", (event) => {
  const { id, url, delivery } = event.notification.data;
  event.notification.close();
  const read = asUser((client) => client.request("POST", `/inbox/${id}/read`));
  event.waitUntil(Promise.allSettled([open(safeUrl(url)), report(delivery, "opened"), read]));
});

addEventListener("pushsubscriptionchange", (event) => {
  event.waitUntil(asUser((client, user) => keepSubscribed(client, registration, user)));
});
