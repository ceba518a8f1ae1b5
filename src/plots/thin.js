"use strict";
Object.defineProperty(exports, "__esModule", { value: true });
exports.thin = thin;
/**
 * The places of at most `most` points that keep a curve's outline: both ends, and in each stretch its
 * lowest and its highest value, so that a spike of one step survives. A stretch with a non-finite
 * value keeps that in place of its lowest, so that the line breaks there.
 */
function thin(values, most) {
    const length = values.length;
    if (length <= most)
        return Array.from(values.keys());
    const stretches = Math.max(1, Math.floor((most - 2) / 2));
    const kept = new Set([0, length - 1]);
    for (let stretch = 0; stretch < stretches; stretch++) {
        const start = Math.floor((stretch * length) / stretches);
        const end = Math.floor(((stretch + 1) * length) / stretches);
        for (const place of extremes(values, start, end))
            kept.add(place);
    }
    return [...kept].sort((a, b) => a - b);
}
function extremes(values, start, end) {
    let [lowest, highest, broken] = [-1, -1, -1];
    let [low, high] = [Infinity, -Infinity];
    for (let place = start; place < end; place++) {
        const value = values[place];
        if (!Number.isFinite(value)) {
            if (broken < 0)
                broken = place;
            continue;
        }
        if (value < low)
            [low, lowest] = [value, place];
        if (value > high)
            [high, highest] = [value, place];
    }
    return [broken < 0 ? lowest : broken, highest].filter((place) => place >= 0);
}
