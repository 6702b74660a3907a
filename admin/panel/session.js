// Holds the token. It is never a cookie, which the browser would also send to
// the guarded app on another port of this host.

const KEY = "slowmode.token";

// At the root of its own origin the panel keeps the token for the life of the tab.
// Under a prefix it shares its storage with an app's scripts, and so keeps nothing.
const storage = location.pathname === "/" ? sessionStorage : undefined;

let token = storage?.getItem(KEY) ?? "";

export const session = {
  get token() {
    return token;
  },
  set token(value) {
    token = value;
    if (value) storage?.setItem(KEY, value);
    else storage?.removeItem(KEY);
  },
};

/** Takes the token of a link that ends in "#token=…", and wipes it from the address bar. */
export function takeLinkedToken() {
  // In a fragment a plus is a plus.
  const linked = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (linked === null) return false;
  history.replaceState(null, "", location.pathname + location.search);
  session.token = linked;
  return true;
}
