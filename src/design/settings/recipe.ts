import { z } from "zod";
import { DEFAULT_RECIPE, Recipe } from "../../core/recipe";

const documented = Object.entries(Recipe.shape).map(([key, field]) => {
  const fallback = JSON.stringify(DEFAULT_RECIPE[key as keyof Recipe]);
  return [key, field.describe(`${field.description} Default: ${fallback}.`)];
});

/** Changes to a recipe: a study's to its preset's, or an arm's to its study's. */
export const RecipeChanges = z
  .strictObject(Object.fromEntries(documented) as typeof Recipe.shape)
  .partial()
  .meta({ id: "recipe" });
