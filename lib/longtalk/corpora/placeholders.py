"""What an app writes in place of a message. It is so predictable that it would swamp a mean PI.

These are known by their words, and so can be dropped from any table.
"""

import re

_SENTENCES = """
    <media omitted>|<medien ausgeschlossen>|<multimedia omitido>|<médias omis>|<mídia oculta>
    <arquivo de mídia oculto>|<media omessi>|<media omesso>|<media weggelaten>|<без медиафайлов>
    <media tidak disertakan>|<medya dahil edilmedi>|bild weggelassen|imagem ocultada|imagen omitida
    immagine omessa|[deleted]|[removed]
    this message was deleted|you deleted this message|message deleted
    diese nachricht wurde gelöscht|du hast diese nachricht gelöscht
    se eliminó este mensaje|eliminaste este mensaje|este mensaje fue eliminado
    ce message a été supprimé|vous avez supprimé ce message
    mensagem apagada|esta mensagem foi apagada|você apagou esta mensagem
    questo messaggio è stato eliminato|hai eliminato questo messaggio
    dit bericht is verwijderd|je hebt dit bericht verwijderd|u hebt dit bericht verwijderd
    pesan ini telah dihapus|pesan ini dihapus|anda menghapus pesan ini
    bu mesaj silindi|bu mesajı sildiniz|ta wiadomość została usunięta
    сообщение удалено|данное сообщение удалено|вы удалили это сообщение|вы удалили данное сообщение
    تم حذف هذه الرسالة|لقد حذفت هذه الرسالة|यह संदेश मिटाया गया|आपने यह संदेश मिटाया
    此消息已删除|このメッセージは削除されました|이 메시지는 삭제되었습니다
    このメッセージを削除しました|הודעה זו נמחקה|ההודעה נמחקה|מחקת הודעה זו|أنت حذفت هذه الرسالة
    यह मैसेज डिलीट कर दिया गया है|आपने यह मैसेज डिलीट किया|ข้อความนี้ถูกลบแล้ว|คุณได้ลบข้อความนี้
    це повідомлення було видалено|ви видалили це повідомлення|tato zpráva byla smazána
    tuto zprávu jste smazal/a|tin nhắn này đã bị xóa|bạn đã xoá tin nhắn này
    appel vocal manqué|appel vidéo manqué|llamada perdida|videollamada perdida|chiamata persa
    missed voice call|missed video call|verpasster sprachanruf|verpasster videoanruf
    ubicación en tiempo real compartida|live location shared|live-standort wird geteilt
    waiting for this message|waiting for this message. this may take a while
"""
_KNOWN = frozenset(re.split(r"\||\n *", _SENTENCES.strip()))
_MEDIA = re.compile(
    r"<?(image|video|video note|audio|sticker|gif|document|contact card) omitted>?"
    r"|< ?attached: [^<>]+>|\S+\.\w{2,4} \(file attached\)"
)


def is_placeholder(text: str) -> bool:
    if len(text) > 100:
        return False
    plain = text.strip("\u200e\u200f .。").lower()
    return plain in _KNOWN or bool(_MEDIA.fullmatch(plain))
