// Reads numbers and lists as people type them. Other text is left for the service to refuse.

const THOUSANDS = /^[1-9]\d{0,2}([.,'’\s]\d{3})+$/;

/** In a `whole` number, "1.000" and "1,000" are a thousand. In any other, "1,000" is unclear. */
export function readNumber(typed, whole = false) {
  let plain = typed.replace(/^−/, "-").replace(",", ".");
  if (THOUSANDS.test(typed)) {
    if (whole || !/^\d+[.,]\d+$/.test(typed)) plain = typed.replace(/\D/g, "");
    else if (typed.includes(",")) return typed;
  }
  const value = plain.endsWith("%") && !whole ? Number(`${plain.slice(0, -1).trim()}e-2`) : +plain;
  return Number.isFinite(value) ? value : typed;
}

/** Splits a list at commas, except inside "quotes" or a [range]. `items` is their schema. */
export function readList(typed, items) {
  const takes = (type) => (items.anyOf ?? [items]).some((kind) => kind.type === type);
  const numberIn = (piece) => (/^-?(0|[1-9]\d*)(\.\d+)?(e-?\d+)?$/i.test(piece) ? +piece : piece);
  const pieces = typed.match(/\s*(?:"[^"]*"|\[[^\]]*\])\s*(?=,|$)|[^,]+/g) ?? [];
  return pieces
    .map((piece) => piece.trim())
    .filter(Boolean)
    .map((piece) => {
      if (/^".*"$/.test(piece)) return piece.slice(1, -1);
      if (takes("array") && /^\[.*\]$/.test(piece)) return readList(piece.slice(1, -1), NUMBERS);
      return takes("number") ? numberIn(piece) : piece; // "007" stays text
    });
}

const NUMBERS = { type: "number" };

export const spellList = (items) =>
  items
    .map((item) => (typeof item === "string" && !/[,"[]/.test(item) ? item : JSON.stringify(item)))
    .join(", ");

/** The nearest valid alias to a name such as "Octane NIR 2027". */
export const asAlias = (typed) =>
  typed
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/[^\w.-]+/g, "-")
    .replace(/^[_.-]+/, "")
    .slice(0, 64);
