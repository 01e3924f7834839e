// Draws JPEG pictures on canvases, skipping those that come while the last is still being decoded.

const busy = new WeakSet();

export async function paint(canvas, jpeg) {
  if (!canvas || busy.has(canvas)) return;
  busy.add(canvas);
  try {
    const image = await createImageBitmap(new Blob([jpeg], { type: "image/jpeg" }));
    if (canvas.width !== image.width || canvas.height !== image.height) {
      Object.assign(canvas, { width: image.width, height: image.height });
    }
    canvas.getContext("2d").drawImage(image, 0, 0);
    image.close();
  } finally {
    busy.delete(canvas);
  }
}
