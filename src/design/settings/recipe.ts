import { z } from "zod";
import { DEFAULT_RECIPE, Recipe } from "../../core/recipe";
import { finetuningRecipe } from "../finetuning/settings";

const documented = Object.entries(Recipe.shape).map(([key, field]) => {
  const fallback = JSON.stringify(DEFAULT_RECIPE[key as keyof Recipe] ?? false);
  const own = JSON.stringify(finetuningRecipe()[key as keyof Recipe] ?? false);
  const note = own === fallback ? "" : ` (${own} in fine-tuning)`;
  return [key, field.describe(`${field.description} Default: ${fallback}${note}.`)];
});

/** Changes to a recipe: a study's to its preset's, or an arm's to its study's. */
export const RecipeChanges = z
  .strictObject(Object.fromEntries(documented) as typeof Recipe.shape)
  .partial()
  .meta({ id: "recipe" });
