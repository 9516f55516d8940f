// The calls that take the session's cookie, for the page and for its service worker.

import { checked } from "./tidings-client.js";

export async function post(path, body = {}, headers = {}) {
  const request = { method: "POST", headers: { "content-type": "application/json", ...headers }, body: JSON.stringify(body) };
  const response = await checked(await fetch(path, request));
  return response.status === 204 ? undefined : response.json();
}
