package restante.spring;

import static java.nio.charset.StandardCharsets.UTF_8;

/** Shortens text to a number of UTF-8 bytes. */
final class Cut {
    private static final String MARK = "[cut]";
    private static final String CAUSE = "\nCaused by: ";

    private Cut() {
    }

    static int size(String text) {
        return text.getBytes(UTF_8).length;
    }

    static String text(String text, int limit) {
        byte[] bytes = text.getBytes(UTF_8);
        if (bytes.length <= limit) {
            return text;
        }
        int end = Math.max(0, limit - MARK.length());
        // Not in the middle of a character.
        while (end > 0 && (bytes[end] & 0xc0) == 0x80) {
            end--;
        }
        return new String(bytes, 0, end, UTF_8) + MARK;
    }

    /** Java prints the root cause last, so a cut at the end would lose what matters most. */
    static String trace(String trace, int limit) {
        String shorter = trace;
        for (int frames = 64; frames > 0 && size(shorter) > limit; frames /= 4) {
            shorter = withFrames(trace, frames, limit / 8);
        }
        int root = shorter.lastIndexOf(CAUSE);
        if (size(shorter) <= limit || root < 0) {
            return text(shorter, limit);
        }
        return text(shorter.substring(0, root), limit / 2) + text(shorter.substring(root), limit / 2);
    }

    /** The first frames of each exception, and the start of each other line. */
    private static String withFrames(String trace, int frames, int longestLine) {
        StringBuilder kept = new StringBuilder();
        int inRow = 0;
        for (String line : trace.lines().toList()) {
            inRow = line.startsWith("\t") && line.stripLeading().startsWith("at ") ? inRow + 1 : 0;
            if (inRow <= frames) {
                kept.append(inRow > 0 ? line : text(line, longestLine)).append('\n');
            } else if (inRow == frames + 1) {
                kept.append('\t').append(MARK).append('\n');
            }
        }
        return kept.toString();
    }
}
