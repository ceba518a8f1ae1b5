export { bothSides, mapSides } from "./sides";
