// Files that the user chooses, as the JSON that a task takes.

const MAX_BYTES = 64 * 1024 * 1024;

/** Returns a file's content in URL-safe base64. */
async function contentOf(file) {
  if (file.size > MAX_BYTES) throw new Error("The console sends no file over 64 MiB.");
  const url = await new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.addEventListener("load", () => resolve(reader.result));
    reader.addEventListener("error", () => reject(new Error("This file cannot be read.")));
    reader.readAsDataURL(new Blob([file], { type: "application/octet-stream" }));
  });
  const [, base64 = ""] = url.split(",");
  return base64.replaceAll("+", "-").replaceAll("/", "_");
}

/** Returns a file in the form of an `agora.File`. */
export async function fileValue(file) {
  const mediaType = file.type || "application/octet-stream";
  return { data: await contentOf(file), media_type: mediaType, name: file.name };
}
