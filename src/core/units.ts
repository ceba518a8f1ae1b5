export function formatDuration(seconds: number): string {
  if (seconds < 90) return `${Math.ceil(seconds)} s`;
  if (seconds >= 100 * 3600) return `${formatCount(seconds / 86_400)} days`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export function formatCount(count: number): string {
  return count
    .toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 })
    .replace("K", "k");
}
